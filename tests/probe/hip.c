/* SPDX-License-Identifier: MIT */
#include "hip.h"

#include <dlfcn.h>

#include "support.h"

#define SAMPLE (256 * KIB)
#define BIND(name) EXPECT((hip.name = dlsym(RTLD_DEFAULT, "hip" #name)))

struct hip hip;

void hip_load(void)
{
	const char *library = getenv("HIP_LIBRARY");

	EXPECT(library && dlopen(library, RTLD_NOW | RTLD_GLOBAL));
	BIND(RuntimeGetVersion);
	BIND(SetDevice);
	BIND(DeviceSynchronize);
	BIND(DeviceTotalMem);
	BIND(MemGetInfo);
	BIND(Malloc);
	BIND(MallocPitch);
	BIND(Malloc3D);
	BIND(MallocArray);
	BIND(ExtMallocWithFlags);
	BIND(MallocAsync);
	BIND(Free);
	BIND(FreeArray);
	BIND(FreeAsync);
	BIND(Memcpy);
	BIND(PointerGetAttributes);
	BIND(MemGetAddressRange);
}

void hip_start(int device)
{
	void *pointer;

	hip_load();
	OK(hip.RuntimeGetVersion(&hip.major));
	hip.major /= 10000000;
	OK(hip.SetDevice(hip.device = device));
	OK(hip.Malloc(&pointer, 4 * MIB));
	expect_round_trip(pointer, 4 * MIB);
	OK(hip.Free(pointer));
}

void expect_device_pointer(const void *pointer)
{
	struct hip_attributes attributes;

	OK(hip.PointerGetAttributes(&attributes, pointer));
	EXPECT(attributes.type == (hip.major >= 6 ? 2 : 1));
	EXPECT(attributes.device == hip.device && attributes.device_pointer == pointer);
}

void expect_round_trip(void *pointer, size_t size)
{
	static uint64_t sent[SAMPLE / 8], received[SAMPLE / 8], seed;
	size_t length = min_u64(size, SAMPLE), offsets[] = { 0, size - length };

	for (size_t end = 0; end < ARRAY_SIZE(offsets); end++) {
		for (size_t i = 0; i < ARRAY_SIZE(sent); i++)
			sent[i] = next_random(&seed);
		OK(hip.Memcpy((char *)pointer + offsets[end], sent, length, HIP_TO_DEVICE));
		OK(hip.Memcpy(received, (char *)pointer + offsets[end], length, HIP_TO_HOST));
		EXPECT(!memcmp(sent, received, length));
	}
}
