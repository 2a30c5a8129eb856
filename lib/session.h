/* SPDX-License-Identifier: MIT */
/* The library's life, from the runtime's start to its end. */
#pragma once

#include "pools.h"

hsa_status_t session_init(const struct runtime *runtime);
hsa_status_t session_shut_down(const struct runtime *runtime);

/* The pools that we manage, or NULL while we stand aside. */
struct pools *session_pools(void);
