/* What a test program can ask of the simulated machine. Link against libsimgpu. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct sim_stats {
	/* The whole machine, in bytes. */
	uint64_t available, lowest_available, vram_used, gtt_used, userptr_used;
	/* This process: live driver buffers, buffers ever made, live bytes, kernel dispatches. */
	uint64_t buffers, buffers_created, bytes, dispatches;
};

struct sim_buffer {
	uint64_t base, size;
	uint32_t flags;	    /* KFD_IOC_ALLOC_MEM_FLAGS_* */
	uint32_t mapped_on; /* bit n: the n-th GPU of the command line, from 0 */
};

enum sim_step { SIM_ALLOCATE, SIM_MAP };

void sim_get_stats(struct sim_stats *stats);

/* Finds the driver buffer that holds a GPU address. */
bool sim_find_buffer(const void *address, struct sim_buffer *buffer);

/* Sets the RAM held by other programs. */
void sim_set_busy(uint64_t bytes);

/* In this process, lets `skip` such ioctls pass, then fails `count` with ENOMEM. 0 cancels. */
void sim_fail(enum sim_step step, unsigned int skip, unsigned int count);

/* The failures injected so far. */
unsigned int sim_failures(void);

/* Raises the signal at the next such ioctl, before anything is booked and with no lock held. */
void sim_raise(enum sim_step step, int signal);

/* Makes each allocation take this long before it is booked, as pinning does. */
void sim_set_delay(unsigned int microseconds);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
