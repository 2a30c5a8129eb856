/* SPDX-License-Identifier: MIT */
#include "companion.h"

#include <errno.h>
#include <stdio.h>

#include "objects.h"
#include "sysfile.h"

/* Made once and kept, because the entries point to them. */
static char *system_path, *user_path;

static bool load_file(struct config *config, enum layer layer, const char *name, char **path)
{
	const char *library = objects_self()->l_name;
	int folder_length = basename(library) - library;
	CLEANUP(freep) char *text = NULL;
	struct origin origin;
	ssize_t length;

	if (*library != '/')
		return true;
	if (!*path && asprintf(path, "%.*s%s", folder_length, library, name) < 0)
		*path = NULL;
	if (!*path || access(*path, F_OK))
		return true;
	origin = (struct origin){ layer, *path, 0 };
	text = malloc(CONFIG_MAX_BYTES + 1);
	length = text ? sysfile_read(text, CONFIG_MAX_BYTES + 1, "%s", *path) : -ENOMEM;
	if (length < 0)
		return config_fail(config, origin, "%s", strerror(-length));
	return config_parse(config, origin, text, length);
}

bool companion_load(struct config *config)
{
	if (access(config_system_path(), F_OK) &&
	    !load_file(config, LAYER_SYSTEM, COMPANION_SYSTEM_FILE, &system_path))
		return false;
	return load_file(config, LAYER_USER, COMPANION_USER_FILE, &user_path);
}
