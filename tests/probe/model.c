/* SPDX-License-Identifier: MIT */
#include "scenarios.h"
#include "support.h"

#define RAM (32 * GIB)
#define RESERVE (RAM / 10)
#define MARGIN (128 * MIB)
#define VRAM_RESERVE (256 * MIB)
#define SLAB (4 * MIB)
/* Small native allocations run on this much credit. */
#define UNCHECKED (8 * MIB)

/* The budget as the manual tells it, worked out from the simulated kernel's own books. */
struct model {
	uint64_t carve_out, limit, held;
};

static uint64_t ram_room(void)
{
	return left_of(stats().available, RESERVE + MARGIN);
}

static uint64_t carve_out_room(const struct model *model)
{
	return left_of(model->carve_out, VRAM_RESERVE + stats().vram_used);
}

static void check_free_figure(const struct model *model)
{
	uint64_t free = min_u64(carve_out_room(model) + ram_room(), model->limit - model->held);
	struct rocm_gtt_usage reported = usage();

	EXPECT(reported.free <= reported.total);
	EXPECT(reported.free <= free && free <= reported.free + SLAB);
}

static void *checked_allocation(struct model *model, struct hsa_gpu gpu, size_t size)
{
	uint64_t bytes = round_up(size, PAGE), before = stats().available, after;
	bool within_limit = model->held + bytes <= model->limit;
	bool fits_carve_out = round_up(size, 2 * MIB) <= carve_out_room(model);
	bool fits_ram = max_u64(bytes, SLAB) <= ram_room();
	void *pointer = NULL;
	hsa_status_t status = hsa_amd_memory_pool_allocate(gpu.pool, size, 0, &pointer);

	after = stats().available;
	if (status) {
		EXPECT(status == HSA_STATUS_ERROR_OUT_OF_RESOURCES && after == before);
		EXPECT(!within_limit || (!fits_carve_out && !fits_ram));
		return NULL;
	}
	EXPECT(within_limit);
	EXPECT(after >= RESERVE || before - after <= UNCHECKED);
	EXPECT(!model->carve_out ||
	       stats().vram_used + VRAM_RESERVE <= model->carve_out + UNCHECKED);
	EXPECT(!(fits_carve_out && size > MIB && is_spilled(pointer)));
	model->held += bytes;
	return pointer;
}

/* model SEED CARVE_OUT_MIB LIMIT_MIB: random allocation, freeing and outside pressure. */
void scenario_model(char **arguments)
{
	static struct {
		void *pointer;
		size_t size;
	} live[256];
	struct model model = { number(arguments[1]) * MIB, number(arguments[2]) * MIB, 0 };
	uint64_t seed = number(arguments[0]), busy = 2 * GIB;
	unsigned int granted = 0, refused = 0;
	struct hsa_gpu gpu = start_gpu();

	for (int step = 0; step < 3000; step++) {
		size_t i = next_random(&seed) % ARRAY_SIZE(live);

		if (step % 20 == 19) {
			uint64_t most = left_of(busy + stats().available, GIB);

			busy = min_u64(2 * GIB + next_random(&seed) % (28 * GIB), most) / MIB * MIB;
			sim_set_busy(busy);
		} else if (live[i].pointer) {
			OK(hsa_amd_memory_pool_free(live[i].pointer));
			model.held -= round_up(live[i].size, PAGE);
			live[i].pointer = NULL;
		} else {
			live[i].size = random_size(&seed, KIB, 4 * GIB);
			live[i].pointer = checked_allocation(&model, gpu, live[i].size);
			++*(live[i].pointer ? &granted : &refused);
		}
		check_free_figure(&model);
	}
	EXPECT(granted > 100 && refused > 20);
}
