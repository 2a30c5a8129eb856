/* SPDX-License-Identifier: MIT */
#include "list.h"

#include <stdio.h>
#include <sys/stat.h>

#include "cli.h"

void list_add(struct list *list, char *item)
{
	char **items = reallocarray(list->items, list->count + 2, sizeof(*items));

	if (!items)
		exit(cli_fail("out of memory"));
	items[list->count++] = item;
	items[list->count] = NULL;
	list->items = items;
}

void list_free(struct list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct list){ 0 };
}

bool list_read(struct list *list, const char *path, char delimiter)
{
	CLEANUP(freep) char *record = NULL;
	struct stat status;
	size_t size = 0;
	ssize_t length;
	FILE *file;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	file = fopen(path, "re");
	if (!file)
		return false;
	while ((length = getdelim(&record, &size, delimiter, file)) > 0) {
		if (record[length - 1] == delimiter)
			record[length - 1] = '\0';
		list_add(list, cli_format("%s", record));
	}
	fclose(file);
	return true;
}
