/* SPDX-License-Identifier: MIT */
#include "hip.h"
#include "scenarios.h"
#include "support.h"

#define SHOW(call) printf("%s: %#x\n", #call, (unsigned int)(call))

static void misuse_allocation(struct hsa_gpu gpu, size_t size)
{
	char *first = must_allocate(gpu, size), *second = must_allocate(gpu, size);
	hsa_amd_pointer_info_t info = { .size = sizeof(info) };
	uint32_t flags = 0;

	SHOW(hsa_amd_memory_pool_free(first + 1));
	SHOW(hsa_amd_memory_pool_free(first + PAGE));
	SHOW(hsa_amd_agents_allow_access(0, &gpu.agent, NULL, first));
	SHOW(hsa_amd_agents_allow_access(1, NULL, NULL, first));
	SHOW(hsa_amd_agents_allow_access(1, &gpu.agent, &flags, first));
	SHOW(hsa_amd_agents_allow_access(1, &gpu.agent, NULL, first + PAGE));
	SHOW(hsa_amd_agents_allow_access(1, &(hsa_agent_t){ 0 }, NULL, first));
	SHOW(hsa_amd_pointer_info(first, NULL, NULL, NULL, NULL));
	SHOW(hsa_amd_memory_pool_free(first));
	SHOW(hsa_amd_memory_pool_free(first));
	SHOW(hsa_memory_free(first));
	SHOW(hsa_amd_agents_allow_access(1, &gpu.agent, NULL, first));
	SHOW(hsa_amd_pointer_info(first, &info, NULL, NULL, NULL));
	/* None of that may have hurt its neighbour. */
	EXPECT(buffer_of(second).mapped_on == 1);
	SHOW(hsa_memory_free(second));
}

static void misuse_hsa(void)
{
	struct hsa_gpu gpu;
	void *pointer;
	size_t size;

	SHOW(hsa_amd_memory_pool_free(&size));
	SHOW(hsa_shut_down());
	gpu = start_gpu();
	SHOW(hsa_amd_memory_pool_allocate(gpu.pool, 0, 0, &pointer));
	SHOW(hsa_amd_memory_pool_allocate(gpu.pool, PAGE, 0, NULL));
	SHOW(hsa_amd_memory_pool_allocate(gpu.pool, SIZE_MAX, 0, &pointer));
	SHOW(hsa_amd_memory_pool_allocate(gpu.pool, SIZE_MAX - PAGE, 0, &pointer));
	SHOW(hsa_amd_memory_pool_allocate(gpu.pool, SIZE_MAX / 2, 0, &pointer));
	SHOW(hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){ 0 }, PAGE, 0, &pointer));
	SHOW(hsa_amd_memory_pool_free(NULL));
	SHOW(hsa_amd_memory_pool_free(&size));
	SHOW(hsa_amd_memory_pool_get_info(gpu.pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, NULL));
	SHOW(hsa_amd_memory_pool_get_info(gpu.pool, 999, &size));
	SHOW(hsa_agent_get_info(gpu.agent, 0xA015, NULL));
	SHOW(hsa_amd_agents_allow_access(1, &gpu.agent, NULL, NULL));
	misuse_allocation(gpu, 2 * PAGE);
	misuse_allocation(gpu, 8 * MIB);
}

static void misuse_hip(void)
{
	void *pointer = &pointer;

	hip_start(0);
	SHOW(hip.Malloc(&pointer, 0));
	SHOW(pointer == NULL);
	SHOW(hip.Malloc(NULL, PAGE));
	SHOW(hip.Malloc(&pointer, SIZE_MAX));
	SHOW(hip.Malloc(&pointer, SIZE_MAX - PAGE));
	SHOW(hip.Free(NULL));
	SHOW(hip.Free(&pointer));
	SHOW(hip.Malloc(&pointer, PAGE));
	SHOW(hip.Free(pointer));
	SHOW(hip.Free(pointer));
}

/* odd-calls: prints each answer, for comparison with the bare runtime's. */
void scenario_odd_calls(char **arguments)
{
	(void)arguments;
	misuse_hsa();
	misuse_hip();
}
