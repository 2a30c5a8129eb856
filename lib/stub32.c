/* SPDX-License-Identifier: MIT */
/*
 * What 32-bit programs load in the library's place, since the loader complains at every start if it
 * finds nothing. ROCm is 64-bit only. No headers, so that it builds without a 32-bit libc.
 */
const char *__asan_default_options(void);

/* See sanitizer.c. */
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
