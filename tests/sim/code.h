/* Tells which kernel a dispatch names, from the code as it lies in the GPU's memory. */
#pragma once

#include <stdbool.h>

#include "machine.h"

struct kernel_identity {
	char name[48];
	char arguments[16]; /* the size of each declared argument, a digit each */
};

/* False for anything but the runtimes' own kernels. */
bool code_identify(const struct gpu *gpu, uint64_t kernel_object, struct kernel_identity *identity);
