/* The test's side of the driver: figures, and faults on demand. */
#include "control.h"

#include <errno.h>
#include <signal.h>

#include "books.h"
#include "buffers.h"
#include "queue.h"
#include "util.h"

static struct fault {
	int64_t remaining; /* ioctls until the last failure */
	unsigned int count;
	int signal;
} faults[SIM_MAP + 1];

static unsigned int failures, delay_us;

void sim_get_stats(struct sim_stats *stats)
{
	struct totals totals;

	books_settle(&totals);
	stats->available = totals.available;
	stats->lowest_available = totals.lowest_available;
	stats->vram_used = totals.vram;
	stats->gtt_used = totals.gtt;
	stats->userptr_used = totals.usage.userptr;
	stats->dispatches = compute_dispatches();
	buffers_count(stats);
}

void sim_set_busy(uint64_t bytes)
{
	books_set_busy(bytes);
}

void sim_fail(enum sim_step step, unsigned int skip, unsigned int count)
{
	STORE(&faults[step].remaining, 0);
	STORE(&faults[step].count, count);
	STORE(&faults[step].remaining, (int64_t)skip + count);
}

unsigned int sim_failures(void)
{
	return LOAD(&failures);
}

void sim_raise(enum sim_step step, int signal)
{
	STORE(&faults[step].signal, signal);
}

void sim_set_delay(unsigned int microseconds)
{
	STORE(&delay_us, microseconds);
}

int control_disturb(enum sim_step step)
{
	struct fault *fault = &faults[step];
	int signal = __atomic_exchange_n(&fault->signal, 0, __ATOMIC_SEQ_CST);
	int64_t remaining = ADD(&fault->remaining, -1);

	if (signal)
		raise(signal);
	if (step == SIM_ALLOCATE && LOAD(&delay_us))
		sleep_us(LOAD(&delay_us));
	if (remaining < 0 || remaining >= LOAD(&fault->count))
		return 0;
	ADD(&failures, 1);
	return -ENOMEM;
}
