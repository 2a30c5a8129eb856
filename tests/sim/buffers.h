/* This process's driver buffers, and the GPUs' page tables. */
#pragma once

#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>

#include "machine.h"
#include "sim.h"

int buffer_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args);
int buffer_free(uint64_t handle);
int buffer_set_mapped(uint64_t handle, const uint32_t *gpu_ids, uint32_t count, bool mapped);

/* The CPU's address for a range of the GPU's. One that is not mapped there is a fatal fault. */
void *buffer_translate(const struct gpu *gpu, uint64_t address, uint64_t size);
void buffer_copy(const struct gpu *gpu, uint64_t destination, uint64_t source, uint64_t size);

void buffers_count(struct sim_stats *stats);
