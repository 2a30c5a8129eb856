/* SPDX-License-Identifier: MIT */
/* Link with `pkg-config --libs rocm-gtt`. That alone takes effect: no call here is required. */
#ifndef ROCM_GTT_H
#define ROCM_GTT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All in bytes. Later releases add members only at the end. */
struct rocm_gtt_usage {
	uint64_t total;	  /* what the GPU reports as its memory */
	uint64_t free;	  /* what can be allocated now */
	uint64_t native;  /* held by this process in the runtime's own pool */
	uint64_t spilled; /* held by this process in system RAM */
	uint64_t reserve; /* RAM that allocations leave available */
};

/*
 * Gives the figures of a GPU whose memory rocm-gtt manages, counted from 0 among those GPUs alone.
 * Pass sizeof(*usage) as the size. Returns 0, or -ENODEV if there is no such GPU, as is the case
 * before the runtime starts.
 */
int rocm_gtt_get_usage(unsigned int index, struct rocm_gtt_usage *usage, size_t size);

#ifdef __cplusplus
}
#endif

#endif
