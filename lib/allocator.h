/* SPDX-License-Identifier: MIT */
/* Where an allocation goes: the native pool, then system RAM, else the ordinary error. */
#pragma once

#include "pools.h"

hsa_status_t allocator_allocate(struct pools *pools, hsa_amd_memory_pool_t pool, size_t size,
				uint32_t flags, void **pointer);

/* `native_free` is the function that the program called. */
hsa_status_t allocator_free(struct pools *pools, void *pointer,
			    hsa_status_t (*native_free)(void *));

/* Once in a process, before the first allocation. */
void allocator_prepare(void);

/* For when the runtime is gone. */
void allocator_forget_all(struct pools *pools);
