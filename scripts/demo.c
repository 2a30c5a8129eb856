/* SPDX-License-Identifier: MIT */
/* An ordinary HIP program, which knows nothing of rocm-gtt: demo DEVICE MIB */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
/* On the simulator, only the pages that are touched cost real memory. */
#define STRIDE (32 * MIB)

static unsigned int sent[MIB / sizeof(int)], received[MIB / sizeof(int)];

static void require(hipError_t error, const char *call)
{
	if (error == hipSuccess)
		return;
	printf("  %s: %s\n", call, hipGetErrorName(error));
	exit(EXIT_FAILURE);
}

static void make_pattern(size_t offset)
{
	for (size_t i = 0; i < MIB / sizeof(int); i++)
		sent[i] = offset / MIB * 2654435761U + i;
}

int main(int argc, char **argv)
{
	size_t size = (argc > 2 ? strtoul(argv[2], NULL, 10) : 8192) * MIB, free, total;
	char *memory;

	require(hipSetDevice(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0), "hipSetDevice");
	require(hipMemGetInfo(&free, &total), "hipMemGetInfo");
	printf("  the GPU has %zu MiB; asking for %zu MiB\n", total / MIB, size / MIB);
	require(hipMalloc((void **)&memory, size), "hipMalloc");

	for (size_t at = 0; at < size; at += STRIDE) {
		make_pattern(at);
		require(hipMemcpy(memory + at, sent, MIB, hipMemcpyHostToDevice), "hipMemcpy");
	}
	for (size_t at = 0; at < size; at += STRIDE) {
		make_pattern(at);
		require(hipMemcpy(received, memory + at, MIB, hipMemcpyDeviceToHost), "hipMemcpy");
		if (memcmp(sent, received, MIB) != 0) {
			printf("  wrong data at %zu MiB\n", at / MIB);
			return EXIT_FAILURE;
		}
	}
	puts("  allocated; one MiB in every 32 was written and read back intact");
	require(hipFree(memory), "hipFree");
	return EXIT_SUCCESS;
}
