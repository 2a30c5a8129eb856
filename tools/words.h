/* SPDX-License-Identifier: MIT */
/* A list of words, gathered so that nothing is printed unless all of them can be. */
#pragma once

#include <stddef.h>

struct words {
	char **list;
	size_t count;
};

/* Takes over the word, which is from cli_format(). */
void words_add(struct words *words, char *word);
void words_free(struct words *words);

/* Prints the text as one word of a POSIX shell. */
void words_print_quoted(const char *text);
