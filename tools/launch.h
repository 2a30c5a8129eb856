/* SPDX-License-Identifier: MIT */
/* What a program's environment needs for rocm-gtt to take effect. */
#pragma once

#include "plan.h"

#define LIBRARY_NAME "libforcegttalloc.so.0"

/* The library that belongs to this command: the one built beside it, else the installed one. */
char *launch_library_path(void);

/* The list with the library at its end. NULL, after a message, if that cannot work. */
char *launch_preload_list(const char *present);

/* Whether it falls to us to set this variable, because the library comes too late for it. */
bool launch_must_set(const struct plan_variable *variable);
