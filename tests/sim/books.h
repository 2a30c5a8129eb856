/* The kernel's books on memory, shared by every process of the simulated machine. */
#pragma once

#include <stdint.h>

#include "machine.h"

struct usage {
	uint64_t bank[MAX_GPUS]; /* requested as VRAM, wherever it was placed */
	uint64_t vram[MAX_GPUS];
	uint64_t gtt[MAX_GPUS];
	uint64_t userptr;
};

struct totals {
	struct usage usage;
	uint64_t vram, gtt; /* of all GPUs */
	uint64_t available, lowest_available;
};

/* `flags` are KFD_IOC_ALLOC_MEM_FLAGS_*. Kills the process where a real machine would. */
int books_charge(const struct gpu *gpu, uint32_t flags, uint64_t size);
void books_refund(const struct gpu *gpu, uint32_t flags, uint64_t size);
void books_set_busy(uint64_t bytes);

/* Takes back what dead processes held and brings the files up to date. Zeroes on failure. */
void books_settle(struct totals *totals);
