/* SPDX-License-Identifier: MIT */
/* A program that uses no GPU. Given an argument, it has a bug for AddressSanitizer to find. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int at_start = errno;
	char *byte = malloc(1);

	if (!byte)
		return 1;
	byte[argc - 1] = 0;
	free(byte);
	printf("%s: errno %d, user %u\n", argv[0], at_start, geteuid());
	return 0;
}
