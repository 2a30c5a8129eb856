/* The fixed facts of the simulated machine, as machine.sh wrote them down. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define STATE_DIR "/dev/.sim"
#define MAX_GPUS 8

struct gpu {
	unsigned int index;
	uint32_t id, minor, device_id, gfx_target;
	bool apu;
	bool vram_is_gtt; /* the kernel serves VRAM requests from GTT */
	uint64_t vram;	  /* the card's memory, or the carve-out */
	uint64_t bank;	  /* what KFD offers as VRAM */
	ino_t inode;	  /* of the render node; 0 if that is hidden */
};

struct machine {
	uint64_t ram, busy, system_limit, gtt_limit;
	uint64_t cgroup_limit; /* the tightest memory.max; 0 for none */
	dev_t filesystem;      /* holds the device files and STATE_DIR */
	ino_t kfd_inode;
	unsigned int gpu_count;
	struct gpu gpus[MAX_GPUS];
};

extern struct machine machine;

/* Fills `machine` on first use. False outside a simulated machine. */
bool machine_load(void);

const struct gpu *gpu_by_id(uint32_t id);
const struct gpu *gpu_by_fd(int fd);
bool is_kfd(int fd);
