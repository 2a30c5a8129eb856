/* SPDX-License-Identifier: MIT */
#include "cgroup.h"

#include <limits.h>

#include "sysfile.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

static void tighten(struct cgroup_memory *memory, const char *group)
{
	uint64_t max, usable, current = 0, active = 0, inactive = 0;
	char stat[4096];

	if (!sysfile_number(&max, CGROUP_ROOT "%s/memory.max", group))
		return;
	sysfile_number(&current, CGROUP_ROOT "%s/memory.current", group);
	/* Loading a model fills the group with page cache, which the kernel gives up on demand. */
	sysfile_read(stat, sizeof(stat), CGROUP_ROOT "%s/memory.stat", group);
	sysfile_field(stat, "active_file", &active);
	sysfile_field(stat, "inactive_file", &inactive);

	usable = max - min_u64(max / 16, 512 * MIB);
	memory->max = min_u64(memory->max, max);
	memory->usable = min_u64(memory->usable, usable);
	memory->room = min_u64(memory->room, left_of(usable, left_of(current, active + inactive)));
}

struct cgroup_memory cgroup_read(void)
{
	struct cgroup_memory memory = { UNLIMITED, UNLIMITED, UNLIMITED };
	char text[PATH_MAX] = "\n", *group, *slash;

	sysfile_read(text + 1, sizeof(text) - 1, "/proc/self/cgroup");
	group = strstr(text, "\n0::/");
	if (!group)
		return memory;
	group += strlen("\n0::");
	group[strcspn(group, "\n")] = '\0';
	if (!group[1])
		group[0] = '\0';

	/* The root counts too: in a container it is the container's own group. */
	for (;;) {
		tighten(&memory, group);
		slash = strrchr(group, '/');
		if (!slash)
			return memory;
		*slash = '\0';
	}
}
