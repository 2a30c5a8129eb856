/* SPDX-License-Identifier: MIT */
/* A list that owns its strings. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
	char **items; /* ends with NULL, as argv does */
	size_t count;
};

/* Takes over the string. */
void list_add(struct list *list, char *item);
void list_free(struct list *list);

/* Adds a file's records, without their delimiter. False if it is no regular file to be read. */
bool list_read(struct list *list, const char *path, char delimiter);
