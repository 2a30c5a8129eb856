/* A lock between processes that passes to a waiter when its holder is stopped or dead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `lock` lies in shared memory and starts as 0. Returns the ticket for lock_release(). */
uint64_t lock_take(uint64_t *lock);

/* False if the lock had passed to someone else. */
bool lock_release(uint64_t *lock, uint64_t ticket);
