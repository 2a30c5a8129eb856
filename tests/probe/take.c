/* SPDX-License-Identifier: MIT */
#include <dlfcn.h>
#include <linux/kfd_ioctl.h>

#include "hip.h"
#include "scenarios.h"
#include "support.h"

static void *pieces[4096];

/* Stops at the first refusal, and returns how many pieces it got. */
static size_t take_pieces(size_t size, size_t wanted)
{
	uint64_t native = 0, pinned = 0, gtt = 0;
	size_t count = 0;
	int error = 0;

	EXPECT(wanted <= ARRAY_SIZE(pieces));
	while (count < wanted && !(error = hip.Malloc(&pieces[count], size))) {
		uint32_t flags = buffer_of(pieces[count++]).flags;

		if (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
			EXPECT(!pinned && !gtt);
			native += size;
		} else {
			*(flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR ? &pinned : &gtt) += size;
		}
	}
	printf("error=%d\n", error);
	print_mib("held", count * size);
	print_mib("native", native);
	print_mib("pinned", pinned);
	print_mib("gtt", gtt);
	print_mib("lowest", stats().lowest_available);
	return count;
}

static void use_and_give_back(size_t size, size_t count, struct sim_stats before)
{
	if (count) {
		expect_device_pointer(pieces[count - 1]);
		EXPECT(buffer_of(pieces[count - 1]).mapped_on == 1U << hip.device);
		expect_round_trip(pieces[0], size);
		expect_round_trip(pieces[count - 1], size);
	}
	while (count)
		OK(hip.Free(pieces[--count]));
	EXPECT(stats().bytes <= before.bytes + 16 * MIB);
	EXPECT(stats().available + 16 * MIB >= before.available);
}

/* take MIB COUNT [DEVICE]: says where the pieces went. The native ones must come first. */
void scenario_take(char **arguments)
{
	size_t size = number(arguments[0]) * MIB, count = number(arguments[1]);
	struct sim_stats before;

	hip_start(arguments[2] ? number(arguments[2]) : 0);
	before = stats();
	use_and_give_back(size, take_pieces(size, count), before);
}

/* fill: takes all that there is, and twice more asks in vain. */
void scenario_fill(char **arguments)
{
	const size_t size = 64 * MIB;
	struct sim_stats before;
	size_t free, total, count;
	void *more;

	(void)arguments;
	hip_start(0);
	before = stats();
	OK(hip.MemGetInfo(&free, &total));
	print_mib("total", total);
	print_mib("free", free);
	if (dlsym(RTLD_DEFAULT, "rocm_gtt_get_usage"))
		print_mib("our_free", usage().free);

	count = take_pieces(size, ARRAY_SIZE(pieces));
	EXPECT(hip.Malloc(&more, size) == HIP_OUT_OF_MEMORY);
	EXPECT(hip.Malloc(&more, 2 * size) == HIP_OUT_OF_MEMORY);
	use_and_give_back(size, count, before);
}

/* fallback: the runtime answers a refused array by asking for host memory instead. */
void scenario_fallback(char **arguments)
{
	void *array;

	(void)arguments;
	hip_start(0);
	take_pieces(64 * MIB, ARRAY_SIZE(pieces));
	EXPECT(hip.MallocArray(&array, &(struct hip_channels){ 32, 32, 32, 32, 1 }, 8192, 8192, 0));
	print_mib("lowest_after_array", stats().lowest_available);
}
