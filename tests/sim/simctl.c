/* The machine-wide part of sim.h, for shell tests. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

static int usage(void)
{
	fputs("usage: simctl stats | simctl busy MIB\n", stderr);
	return 2;
}

static int print_stats(void)
{
	struct sim_stats stats;

	sim_get_stats(&stats);
	printf("available=%" PRIu64 "\n", stats.available);
	printf("lowest_available=%" PRIu64 "\n", stats.lowest_available);
	printf("vram_used=%" PRIu64 "\n", stats.vram_used);
	printf("gtt_used=%" PRIu64 "\n", stats.gtt_used);
	printf("userptr_used=%" PRIu64 "\n", stats.userptr_used);
	return 0;
}

static int set_busy(const char *text)
{
	char *end;
	uint64_t mib = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || mib > UINT32_MAX)
		return usage();
	sim_set_busy(mib << 20);
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "stats") == 0)
		return print_stats();
	if (argc == 3 && strcmp(argv[1], "busy") == 0)
		return set_busy(argv[2]);
	return usage();
}
