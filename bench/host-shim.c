/* SPDX-License-Identifier: MIT */
/* The baseline: what existing shims do. Each hipMalloc becomes a hipHostMalloc. */
#include <dlfcn.h>
#include <stddef.h>

int hipMalloc(void **pointer, size_t size);

int hipMalloc(void **pointer, size_t size)
{
	static int (*host_malloc)(void **pointer, size_t size, unsigned int flags);

	if (!host_malloc)
		host_malloc = dlsym(RTLD_DEFAULT, "hipHostMalloc");
	return host_malloc(pointer, size, 0);
}
