/* SPDX-License-Identifier: MIT */
/* The runtime packs small native allocations into blocks, so a free need not give memory back. */
#include "scenarios.h"
#include "support.h"

static void *pieces[8192];

static size_t fill_with(struct hsa_gpu gpu, size_t size)
{
	size_t count = 0;

	while (!hsa_amd_memory_pool_allocate(gpu.pool, size, 0, &pieces[count]))
		EXPECT(++count < ARRAY_SIZE(pieces));
	return count;
}

/* holes: each freed half of a block is followed by a request that does not fit the hole. */
void scenario_holes(char **arguments)
{
	struct hsa_gpu gpu = start_gpu();
	size_t count = fill_with(gpu, MIB);
	void *pointer;

	(void)arguments;
	for (size_t i = 0; i < count; i += 2) {
		OK(hsa_amd_memory_pool_free(pieces[i]));
		hsa_amd_memory_pool_allocate(gpu.pool, i % 16 ? 2 * MIB : 8 * MIB, 0, &pointer);
	}
	print_mib("lowest", stats().lowest_available);
}

/* kept-blocks ask|take: the runtime keeps the half that is freed, which must still be to be had. */
void scenario_kept_blocks(char **arguments)
{
	struct hsa_gpu gpu = start_gpu();
	size_t half = fill_with(gpu, 2 * MIB) / 2;

	EXPECT(half > 256);
	for (size_t i = 0; i < half; i++)
		OK(hsa_amd_memory_pool_free(pieces[i]));
	if (!strcmp(arguments[0], "ask"))
		EXPECT(usage().free >= half * 2 * MIB - 16 * MIB);
	else
		must_allocate(gpu, half * 2 * MIB - 16 * MIB);
}
