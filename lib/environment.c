/* SPDX-License-Identifier: MIT */
/*
 * setenv() may free the array that another thread's getenv() is walking. So we publish a new
 * array, with our variables at its front, and take them back by moving the pointer past them.
 * Nothing published is ever freed.
 */
#include "environment.h"

#include <stdio.h>

struct kept_environment {
	struct kept_environment *earlier;
	char *entries[];
};

static struct kept_environment *kept;

void loan_add(struct loan *loan, const char *name, const char *value)
{
	if (loan->count < ARRAY_SIZE(loan->entries) &&
	    asprintf(&loan->entries[loan->count], "%s=%s", name, value) > 0)
		loan->count++;
}

void loan_begin(struct loan *loan)
{
	struct kept_environment *copy;
	char **present = environ;
	size_t count = 0;

	if (!loan->count)
		return;
	while (present && present[count])
		count++;
	copy = calloc(1, sizeof(*copy) + (loan->count + count + 1) * sizeof(char *));
	if (!copy)
		return;
	memcpy(copy->entries, loan->entries, loan->count * sizeof(char *));
	for (size_t i = 0; i < count; i++)
		copy->entries[loan->count + i] = present[i];
	copy->earlier = kept;
	kept = copy;
	loan->environment = copy->entries;
	__atomic_store_n(&environ, loan->environment, __ATOMIC_RELEASE);
}

void loan_end(struct loan *loan)
{
	if (!loan->environment)
		return;
	if (environ == loan->environment &&
	    !memcmp(environ, loan->entries, loan->count * sizeof(char *))) {
		__atomic_store_n(&environ, loan->environment + loan->count, __ATOMIC_RELEASE);
		return;
	}
	/* Someone changed the environment meanwhile: keep that, and pick ours out of it. */
	for (size_t i = 0; i < loan->count; i++) {
		size_t length = strcspn(loan->entries[i], "=");
		char *name = strndup(loan->entries[i], length);

		if (name && getenv(name) == loan->entries[i] + length + 1)
			unsetenv(name);
		free(name);
	}
}
