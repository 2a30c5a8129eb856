/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "hip.h"
#include "scenarios.h"
#include "support.h"

#define SLAB (4 * MIB)

static void *live[300000];

static hsa_amd_pointer_info_t info_of(const void *address)
{
	hsa_amd_pointer_info_t info = { .size = sizeof(info) };

	OK(hsa_amd_pointer_info(address, &info, NULL, NULL, NULL));
	return info;
}

static void check_attributes(void)
{
	const size_t size = 300 * KIB + 1;
	char *first, *second;
	size_t range;
	void *base;

	hip_start(0);
	OK(hip.Malloc((void **)&first, size));
	OK(hip.Malloc((void **)&second, size));
	EXPECT(is_spilled(first) && buffer_of(first).base == buffer_of(second).base);
	EXPECT((uintptr_t)second % PAGE == 0);

	expect_device_pointer(second);
	OK(hip.MemGetAddressRange(&base, &range, second + size - 1));
	EXPECT(base == second && range == size);
	expect_round_trip(second, size);

	OK(hsa_amd_pointer_info_set_userdata(second, &range));
	EXPECT(info_of(second + 2 * PAGE).type == HSA_EXT_POINTER_TYPE_HSA);
	EXPECT(info_of(second + 2 * PAGE).agentBaseAddress == second);
	EXPECT(info_of(second).sizeInBytes == size && info_of(second).userData == &range);
	EXPECT(info_of(second).agentOwner.handle == find_gpu(0).agent.handle);
	EXPECT(info_of(first).userData == NULL);
	OK(hip.Free(second));
	EXPECT(info_of(second).type == HSA_EXT_POINTER_TYPE_UNKNOWN);
	OK(hip.Malloc((void **)&second, size));
	EXPECT(info_of(second).userData == NULL);
}

/* The APU is first, and a discrete card second. */
static void check_access(void)
{
	struct hsa_gpu apu = start_gpu(), other = find_gpu(1);
	void *first = must_allocate(apu, PAGE), *second = must_allocate(apu, PAGE);
	void *large = must_allocate(apu, 8 * MIB);

	EXPECT(is_spilled(second) && buffer_of(second).mapped_on == 1);
	OK(hsa_amd_agents_allow_access(1, &other.agent, NULL, second));
	EXPECT(buffer_of(second).mapped_on == 3);
	OK(hsa_amd_agents_allow_access(1, &apu.cpu, NULL, first));
	EXPECT(buffer_of(second).mapped_on == 3);

	OK(hsa_amd_agents_allow_access(1, &other.agent, NULL, large));
	EXPECT(buffer_of(large).mapped_on == 3);
	OK(hsa_amd_agents_allow_access(1, &apu.cpu, NULL, large));
	EXPECT(buffer_of(large).mapped_on == 1);
}

static void check_many(void)
{
	struct hsa_gpu gpu = start_gpu();
	struct sim_stats before = stats();

	for (size_t i = 0; i < ARRAY_SIZE(live); i++)
		live[i] = must_allocate(gpu, PAGE);
	EXPECT(stats().buffers - before.buffers == round_up(ARRAY_SIZE(live) * PAGE, SLAB) / SLAB);
	for (size_t i = 0; i < ARRAY_SIZE(live); i++)
		OK(hsa_amd_memory_pool_free(live[i]));
	EXPECT(stats().buffers - before.buffers == 1 && usage().spilled == SLAB);

	/* The one slab that was kept serves a loop. */
	before = stats();
	for (int i = 0; i < 1000; i++)
		OK(hsa_amd_memory_pool_free(must_allocate(gpu, MIB)));
	EXPECT(stats().buffers_created == before.buffers_created);
}

static bool has_vm_flag(const void *address, const char *flag)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	bool inside = false, found = false;
	char line[512], *end;

	EXPECT(smaps);
	while (fgets(line, sizeof(line), smaps)) {
		uintptr_t start = strtoull(line, &end, 16);

		if (*end == '-')
			inside = start <= (uintptr_t)address &&
				 (uintptr_t)address < strtoull(end + 1, NULL, 16);
		else if (inside && !strncmp(line, "VmFlags:", 8))
			found = strstr(line, flag);
	}
	fclose(smaps);
	return found;
}

static void check_huge_pages(void)
{
	static const size_t sizes[] = { PAGE, 2 * MIB, 3 * MIB + 1, GIB + PAGE };
	struct hsa_gpu gpu = start_gpu();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *pointer = must_allocate(gpu, sizes[i]);

		EXPECT(buffer_of(pointer).base % (2 * MIB) == 0);
		EXPECT(has_vm_flag(pointer, " hg") && has_vm_flag(pointer, " dc"));
	}
}

/* parts attributes|access|many|packing|huge-pages: for mode = always. */
void scenario_parts(char **arguments)
{
	if (!strcmp(arguments[0], "attributes"))
		check_attributes();
	else if (!strcmp(arguments[0], "access"))
		check_access();
	else if (!strcmp(arguments[0], "many"))
		check_many();
	else if (!strcmp(arguments[0], "packing"))
		printf("percent=%" PRIu64 "\n", worst_packing(start_gpu(), 16384));
	else
		check_huge_pages();
}
