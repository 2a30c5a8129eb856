/* User-mode queues. Each is a thread that plays the GPU's engine. */
#pragma once

#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "machine.h"

struct queue {
	const struct gpu *gpu;
	void *ring;
	uint64_t ring_size;
	uint64_t *read_index, *write_index;
	bool (*step)(struct queue *queue);
	pthread_t thread;
	bool in_use, stopping;
};

int queue_create(struct kfd_ioctl_create_queue_args *args);
int queue_destroy(uint32_t id);

/* The engines. Each carries out the next packet, or returns false if that must wait. */
bool compute_step(struct queue *queue);
bool sdma_step(struct queue *queue);

uint64_t compute_dispatches(void);
