/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <linux/kfd_ioctl.h>
#include <sys/mman.h>

#include "hip.h"
#include "scenarios.h"
#include "support.h"

#define SIZE GIB
#define ROW (64 * KIB)
#define FINE_GRAINED 1

static uint64_t bytes_before;

static void expect_absent_after_fork(void *pointer)
{
	unsigned char resident;
	pid_t child = fork();

	if (!child)
		_exit(!(mincore(pointer, PAGE, &resident) && errno == ENOMEM));
	expect_clean_exit(child);
}

static void expect_usable(void *pointer, bool fine_grained)
{
	struct sim_buffer buffer = buffer_of(pointer);

	EXPECT(is_spilled(pointer) && buffer.mapped_on == 1);
	EXPECT(!!(buffer.flags & KFD_IOC_ALLOC_MEM_FLAGS_COHERENT) == fine_grained);
	EXPECT((uintptr_t)pointer % (2 * MIB) == 0);
	expect_device_pointer(pointer);
	expect_absent_after_fork(pointer);
	expect_round_trip(pointer, SIZE);
}

static void expect_given_back(void)
{
	EXPECT(stats().bytes < bytes_before + 64 * MIB);
}

static void use_and_free(void *pointer, bool fine_grained)
{
	expect_usable(pointer, fine_grained);
	OK(hip.Free(pointer));
	expect_given_back();
}

/* apis: each of HIP's ways to allocate gets a GiB. Native memory must not suffice. */
void scenario_apis(char **arguments)
{
	struct hip_pitched pitched;
	void *pointer;
	size_t pitch;

	(void)arguments;
	hip_start(0);
	bytes_before = stats().bytes;

	OK(hip.Malloc(&pointer, SIZE));
	use_and_free(pointer, false);
	OK(hip.MallocPitch(&pointer, &pitch, ROW, SIZE / ROW));
	use_and_free(pointer, false);
	OK(hip.Malloc3D(&pitched, (struct hip_extent){ ROW, 128, SIZE / ROW / 128 }));
	use_and_free(pitched.pointer, false);
	OK(hip.ExtMallocWithFlags(&pointer, SIZE, 0));
	use_and_free(pointer, false);
	OK(hip.ExtMallocWithFlags(&pointer, SIZE, FINE_GRAINED));
	use_and_free(pointer, true);

	OK(hip.MallocArray(&pointer, &(struct hip_channels){ 32, 32, 32, 32, 1 }, 8192, 8192, 0));
	EXPECT(usage().spilled >= SIZE);
	OK(hip.FreeArray(pointer));
	expect_given_back();

	/* HIP 5.2's crashes on the simulator, with or without us. */
	if (hip.major < 6)
		return;
	OK(hip.MallocAsync(&pointer, SIZE, NULL));
	OK(hip.DeviceSynchronize());
	expect_usable(pointer, false);
	OK(hip.FreeAsync(pointer, NULL));
	OK(hip.DeviceSynchronize());
	expect_given_back();
}
