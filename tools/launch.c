/* SPDX-License-Identifier: MIT */
#include "launch.h"

#include <libgen.h>

#include "cli.h"

#define PRELOAD_SEPARATORS " :"

char *launch_library_path(void)
{
	CLEANUP(freep) char *self = realpath("/proc/self/exe", NULL);

	if (self) {
		char *built = cli_format("%s/" LT_OBJDIR LIBRARY_NAME, dirname(self));

		if (!access(built, F_OK))
			return built;
		free(built);
	}
	return cli_format("%s", LIBDIR "/" LIBRARY_NAME);
}

static bool is_listed(const char *list, const char *library)
{
	while (*list) {
		size_t length = strcspn(list, PRELOAD_SEPARATORS);

		if (length == strlen(library) && !strncmp(list, library, length))
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

char *launch_preload_list(const char *present)
{
	CLEANUP(freep) char *library = launch_library_path();

	if (access(library, R_OK)) {
		cli_fail("%s: %m", library);
		return NULL;
	}
	if (strpbrk(library, PRELOAD_SEPARATORS)) {
		cli_fail("%s: LD_PRELOAD cannot hold a path with a space or a colon", library);
		return NULL;
	}
	if (!present || !*present)
		return cli_format("%s", library);
	/* Last, because allocators and sanitizers must stay first. */
	return is_listed(present, library) ? cli_format("%s", present)
					   : cli_format("%s:%s", present, library);
}

bool launch_must_set(const struct plan_variable *variable)
{
	return variable->fate == VARIABLE_APPLIED && !variable_is_for_hsa(variable->name);
}
