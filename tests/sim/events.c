#include "events.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

/* The runtime sets some signals without telling the driver. */
#define LONGEST_WAIT_MS 20

static uint32_t interrupts;

int event_create(struct kfd_ioctl_create_event_args *args)
{
	static uint32_t last_id;

	args->event_id = args->event_trigger_data = ADD(&last_id, 1);
	args->event_slot_index = args->event_id % KFD_SIGNAL_EVENT_LIMIT;
	args->event_page_offset = 4096;
	return 0;
}

int event_wait(struct kfd_ioctl_wait_events_args *args)
{
	/* An interrupt since this thread last woke ends the wait at once, so that none is lost. */
	static __thread uint32_t seen __attribute__((tls_model("initial-exec")));
	long milliseconds = args->timeout < LONGEST_WAIT_MS ? args->timeout : LONGEST_WAIT_MS;
	struct timespec timeout = { 0, milliseconds * 1000000 };

	syscall(SYS_futex, &interrupts, FUTEX_WAIT_PRIVATE, seen, &timeout);
	seen = LOAD(&interrupts);
	args->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
	return 0;
}

void event_interrupt(void)
{
	ADD(&interrupts, 1);
	syscall(SYS_futex, &interrupts, FUTEX_WAKE_PRIVATE, INT_MAX);
}
