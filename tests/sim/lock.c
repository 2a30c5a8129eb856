#include "lock.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util.h"

#define POLL_US 50
#define POLLS_PER_CHECK 16
/* For a holder whose state /proc does not tell: one that is traced or frozen, or did an exec. */
#define PATIENCE_NS 1000000000

static bool replace(uint64_t *lock, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(lock, &old, new, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

static bool is_stopped_or_dead(pid_t thread)
{
	char path[64], text[128];
	const char *name_end;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", thread, thread);
	if (read_text(path, text, sizeof(text)) <= 0)
		return errno == ENOENT && access("/proc/self", F_OK) == 0;
	name_end = strrchr(text, ')');
	return name_end && strchr("TZX", name_end[2]);
}

uint64_t lock_take(uint64_t *lock)
{
	/* The holder's thread id, under a serial number that tells one hold from the next. */
	static uint64_t serial;
	uint64_t ticket = ADD(&serial, 1) << 32 | gettid(), watched = 0, since = 0;

	for (unsigned int polls = 1; !replace(lock, 0, ticket); polls++) {
		uint64_t holder = LOAD(lock);

		if (holder != watched) {
			watched = holder;
			since = now_ns();
		} else if (holder && polls % POLLS_PER_CHECK == 0 &&
			   (now_ns() - since > PATIENCE_NS || is_stopped_or_dead((pid_t)holder)) &&
			   replace(lock, holder, ticket)) {
			break;
		}
		sleep_us(POLL_US);
	}
	return ticket;
}

bool lock_release(uint64_t *lock, uint64_t ticket)
{
	return replace(lock, ticket, 0);
}
