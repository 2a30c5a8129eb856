/* Shows the books in /proc/meminfo, mem_info_*_used and memory.current. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "books.h"

/* What the files hold. Only changes are written, so a file that a test broke stays broken. */
struct published {
	bool in_doubt; /* write every file again */
	uint64_t ram_taken, userptr, vram[MAX_GPUS], gtt[MAX_GPUS];
};

void publish(struct published *published, const struct totals *totals);

/* The file to open in place of /proc/meminfo. */
const char *published_meminfo(void);
