/* SPDX-License-Identifier: MIT */
#include "words.h"

#include <stdio.h>

#include "cli.h"

void words_add(struct words *words, char *word)
{
	char **list = reallocarray(words->list, words->count + 1, sizeof(*list));

	if (!list)
		exit(cli_fail("out of memory"));
	list[words->count++] = word;
	words->list = list;
}

void words_free(struct words *words)
{
	while (words->count)
		free(words->list[--words->count]);
	free(words->list);
	words->list = NULL;
}

void words_print_quoted(const char *text)
{
	putchar('\'');
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*text);
	putchar('\'');
}
