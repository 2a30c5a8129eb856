/* SPDX-License-Identifier: MIT */
#include "quote.h"

#include <stdio.h>

void quote_print(const char *text)
{
	putchar('\'');
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			putchar(*text);
	putchar('\'');
}
