/* Does on the CPU what the runtimes' fill and copy kernels do. */
#pragma once

#include <stdbool.h>

#include "machine.h"

/* Whether SIM_KERNELS says that dispatches never finish. */
bool kernels_hang(void);

/* Returns the kernel's name, or NULL if it was skipped. */
const char *kernels_run(const struct gpu *gpu, uint64_t kernel_object, uint64_t arguments);
