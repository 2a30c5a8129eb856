/* SPDX-License-Identifier: MIT */
/* The real HIP that HIP_LIBRARY names, loaded at run time so that one build serves each version. */
#pragma once

#include <stddef.h>

enum { HIP_OUT_OF_MEMORY = 2 };
enum { HIP_TO_DEVICE = 1, HIP_TO_HOST = 2 };

struct hip_extent {
	size_t width, height, depth;
};

struct hip_pitched {
	void *pointer;
	size_t pitch, width, height;
};

struct hip_channels {
	int x, y, z, w, kind;
};

struct hip_attributes {
	int type, device;
	void *device_pointer, *host_pointer;
	char rest[64];
};

extern struct hip {
	int (*RuntimeGetVersion)(int *version);
	int (*SetDevice)(int device);
	int (*DeviceSynchronize)(void);
	int (*DeviceTotalMem)(size_t *total, int device);
	int (*MemGetInfo)(size_t *free, size_t *total);
	int (*Malloc)(void **pointer, size_t size);
	int (*MallocPitch)(void **pointer, size_t *pitch, size_t width, size_t height);
	int (*Malloc3D)(struct hip_pitched *pitched, struct hip_extent extent);
	int (*MallocArray)(void **array, const struct hip_channels *channels, size_t width,
			   size_t height, unsigned int flags);
	int (*ExtMallocWithFlags)(void **pointer, size_t size, unsigned int flags);
	int (*MallocAsync)(void **pointer, size_t size, void *stream);
	int (*Free)(void *pointer);
	int (*FreeArray)(void *array);
	int (*FreeAsync)(void *pointer, void *stream);
	int (*Memcpy)(void *to, const void *from, size_t size, int kind);
	int (*PointerGetAttributes)(struct hip_attributes *attributes, const void *pointer);
	int (*MemGetAddressRange)(void **base, size_t *size, void *pointer);
	int major, device;
} hip;

/* Also makes the runtime's own queues and staging buffers, so that later counts are the test's. */
void hip_start(int device);
void hip_load(void);

void expect_device_pointer(const void *pointer);

/* Through both ends of the allocation. */
void expect_round_trip(void *pointer, size_t size);
