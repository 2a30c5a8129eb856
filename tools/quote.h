/* SPDX-License-Identifier: MIT */
#pragma once

/* Prints the text as one word of a POSIX shell. */
void quote_print(const char *text);
