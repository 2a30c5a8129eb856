/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "scenarios.h"
#include "support.h"

#define RIVALS 8
#define FIRST_USER 20000

static void fill_as(uid_t user, int ready, int release)
{
	struct hsa_gpu gpu;
	void *pointer;

	OK(setgid(user));
	OK(setuid(user));
	gpu = start_gpu();
	sim_set_delay(20000);
	for (size_t size = GIB; size >= MIB; size /= 4)
		while (!hsa_amd_memory_pool_allocate(gpu.pool, size, 0, &pointer))
			continue;
	close(ready);
	_exit(read(release, &pointer, 1) != 0);
}

/* rivals: eight users fill memory at once, and each holds it until all are done. */
void scenario_rivals(char **arguments)
{
	int ready[2], release[2];
	pid_t children[RIVALS];
	char byte;

	(void)arguments;
	EXPECT(!pipe(ready) && !pipe(release));
	for (int i = 0; i < RIVALS; i++) {
		children[i] = fork();
		if (!children[i]) {
			close(release[1]);
			fill_as(FIRST_USER + i, ready[1], release[0]);
		}
	}
	close(ready[1]);
	EXPECT(read(ready[0], &byte, 1) == 0);
	close(release[1]);
	for (int i = 0; i < RIVALS; i++)
		expect_clean_exit(children[i]);
	print_mib("lowest", stats().lowest_available);
}

static bool kfd_is_locked(void)
{
	FILE *locks = fopen("/proc/locks", "r");
	char line[256], name[64];
	bool found = false;
	struct stat kfd;

	EXPECT(locks && !stat("/dev/kfd", &kfd));
	snprintf(name, sizeof(name), " %02x:%02x:%lu ", major(kfd.st_dev), minor(kfd.st_dev),
		 kfd.st_ino);
	while (fgets(line, sizeof(line), locks))
		found |= strstr(line, name) != NULL;
	fclose(locks);
	return found;
}

/* stalled-rival: one is stopped, and later killed, half-way through getting 14 of 26 GiB. */
void scenario_stalled_rival(char **arguments)
{
	pid_t child = fork();
	struct hsa_gpu gpu = start_gpu();
	void *pointer;
	int status;

	(void)arguments;
	if (!child) {
		sim_raise(SIM_ALLOCATE, SIGSTOP);
		must_allocate(gpu, 14 * GIB);
		_exit(EXIT_FAILURE);
	}
	EXPECT(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	EXPECT(kfd_is_locked());

	/* What it is about to take stays its own; the rest is to be had. */
	OK(hsa_amd_memory_pool_free(must_allocate(gpu, 10 * GIB)));
	status = hsa_amd_memory_pool_allocate(gpu.pool, 15 * GIB, 0, &pointer);

	EXPECT(!kill(child, SIGKILL) && waitpid(child, NULL, 0) == child);
	EXPECT(status == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
	EXPECT(!kfd_is_locked());
	must_allocate(gpu, 26 * GIB);
}
