/* SPDX-License-Identifier: MIT */
/* Loads a library, then prints the milliseconds that hsa_init() takes and each GPU's target. */
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static hsa_status_t print_target(hsa_agent_t agent, void *unused)
{
	hsa_device_type_t type;
	char name[64];

	(void)unused;
	if (!hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type) &&
	    type == HSA_DEVICE_TYPE_GPU && !hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, name))
		printf(" %s", name);
	return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv)
{
	double start;

	if (argc != 2 || !dlopen(argv[1], RTLD_LAZY)) {
		fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: target-start LIBRARY");
		return EXIT_FAILURE;
	}
	start = milliseconds();
	if (hsa_init())
		return EXIT_FAILURE;
	printf("%.1f", milliseconds() - start);
	hsa_iterate_agents(print_target, NULL);
	printf("\n");
	return EXIT_SUCCESS;
}
