/*
 * Each process writes to an account of its own, and totals are summed afresh every time, so a
 * process that dies half-way through an entry leaves nothing to repair.
 */
#include "books.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lock.h"
#include "publish.h"
#include "util.h"

#define BOOKS_PATH STATE_DIR "/books"
#define MAX_ACCOUNTS 256

/* All zeroes is the machine at its start. */
struct books {
	uint64_t lock;
	int64_t extra_busy; /* beyond machine.busy */
	int64_t peak_taken; /* the furthest that available RAM has fallen */
	struct published published;
	bool in_use[MAX_ACCOUNTS];
	struct usage accounts[MAX_ACCOUNTS];
};

static struct books *books;
static struct usage *own_account;

static void reset_after_fork(void)
{
	own_account = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_after_fork);
}

static void *map_books(int fd)
{
	return (void *)syscall(SYS_mmap, NULL, sizeof(*books), PROT_READ | PROT_WRITE, MAP_SHARED,
			       fd, 0L);
}

static bool attach(void)
{
	struct books *mapping, *none = NULL;
	int fd;

	if (LOAD(&books))
		return true;
	fd = machine_load() ? raw_open(BOOKS_PATH, O_RDWR) : -1;
	if (fd < 0)
		return false;
	mapping = ftruncate(fd, sizeof(*books)) ? MAP_FAILED : map_books(fd);
	raw_close(fd);
	if (mapping == MAP_FAILED)
		return false;
	if (!__atomic_compare_exchange_n(&books, &none, mapping, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST))
		syscall(SYS_munmap, mapping, sizeof(*books));
	return true;
}

static struct flock account_lock(unsigned int number)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = number, .l_len = 1 };
}

/*
 * An account lives as long as the lock on its byte of the file. A mapping keeps that lock alive
 * with no descriptor, and the kernel drops it on exit, exec and SIGKILL alike.
 */
static void open_account(void)
{
	int fd = raw_open(BOOKS_PATH, O_RDWR);

	if (fd < 0)
		return;
	for (unsigned int i = 0; i < MAX_ACCOUNTS; i++) {
		struct flock lock = account_lock(i);
		void *anchor;

		if (books->in_use[i] || fcntl(fd, F_OFD_SETLK, &lock))
			continue;
		anchor = map_books(fd);
		if (anchor != MAP_FAILED && !madvise(anchor, sizeof(*books), MADV_DONTFORK)) {
			own_account = &books->accounts[i];
			*own_account = (struct usage){ 0 };
			STORE(&books->in_use[i], true);
		}
		break;
	}
	raw_close(fd);
}

static void close_dead_accounts(void)
{
	int fd = -1;

	for (unsigned int i = 0; i < MAX_ACCOUNTS; i++) {
		struct flock lock;

		if (!books->in_use[i] || &books->accounts[i] == own_account)
			continue;
		if (fd < 0)
			fd = raw_open(BOOKS_PATH, O_RDWR);
		lock = account_lock(i);
		if (!fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK)
			books->in_use[i] = false;
	}
	if (fd >= 0)
		raw_close(fd);
}

static void sum_accounts(struct totals *totals)
{
	*totals = (struct totals){ 0 };
	for (unsigned int i = 0; i < MAX_ACCOUNTS; i++) {
		const struct usage *account = &books->accounts[i];

		if (!books->in_use[i])
			continue;
		totals->usage.userptr += account->userptr;
		for (unsigned int gpu = 0; gpu < machine.gpu_count; gpu++) {
			totals->usage.bank[gpu] += account->bank[gpu];
			totals->usage.vram[gpu] += account->vram[gpu];
			totals->usage.gtt[gpu] += account->gtt[gpu];
			totals->vram += account->vram[gpu];
			totals->gtt += account->gtt[gpu];
		}
	}
}

/* The kernel faults every page in at once, so available RAM falls with each allocation. */
static int64_t ram_taken(const struct totals *totals)
{
	return books->extra_busy + (int64_t)(totals->gtt + totals->usage.userptr);
}

static int64_t ram_left(int64_t taken)
{
	return (int64_t)(machine.ram - machine.busy) - taken;
}

static uint64_t at_least_zero(int64_t value)
{
	return value < 0 ? 0 : value;
}

static uint64_t begin_entry(void)
{
	uint64_t ticket = lock_take(&books->lock);

	close_dead_accounts();
	return ticket;
}

static void end_entry(uint64_t ticket, struct totals *totals)
{
	for (;;) {
		sum_accounts(totals);
		if (ram_taken(totals) > books->peak_taken)
			books->peak_taken = ram_taken(totals);
		totals->available = at_least_zero(ram_left(ram_taken(totals)));
		totals->lowest_available = at_least_zero(ram_left(books->peak_taken));
		publish(&books->published, totals);
		if (lock_release(&books->lock, ticket))
			return;
		/* The lock was taken from us while we were stopped: what we wrote may be stale. */
		ticket = begin_entry();
		books->published.in_doubt = true;
	}
}

/* A negated size takes the buffer off the account again. */
static void enter(const struct gpu *gpu, uint32_t flags, uint64_t size)
{
	if (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
		own_account->bank[gpu->index] += size;
		(gpu->vram_is_gtt ? own_account->gtt : own_account->vram)[gpu->index] += size;
	} else if (flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT) {
		own_account->gtt[gpu->index] += size;
	} else if (flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
		own_account->userptr += size;
	}
}

/* The limits of amdgpu_amdkfd_reserve_mem_limit(), which take no notice of ordinary RAM use. */
static bool within_limits(const struct gpu *gpu)
{
	struct totals totals;

	sum_accounts(&totals);
	return totals.usage.bank[gpu->index] <= gpu->bank && totals.gtt <= machine.gtt_limit &&
	       totals.gtt + totals.usage.userptr <= machine.system_limit;
}

static void run_oom_killer(const struct gpu *gpu, uint32_t flags, const struct totals *totals)
{
	bool userptr = flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
	bool gtt = flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT ||
		   (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM && gpu->vram_is_gtt);

	if (userptr && machine.cgroup_limit && totals->usage.userptr > machine.cgroup_limit)
		die(SIGKILL, "memory.max exceeded: the cgroup's OOM killer runs");
	if ((userptr || gtt) && ram_left(ram_taken(totals)) < 0)
		die(SIGKILL, "RAM exhausted: the desktop freezes and the OOM killer runs");
}

int books_charge(const struct gpu *gpu, uint32_t flags, uint64_t size)
{
	struct totals totals;
	bool granted = false;
	uint64_t ticket;

	if (size > INT64_MAX || !attach())
		return -ENOMEM;
	ticket = begin_entry();
	if (!own_account)
		open_account();
	if (own_account) {
		/* Entering first keeps the limits even if the lock is lost after the check. */
		enter(gpu, flags, size);
		granted = within_limits(gpu);
		if (!granted)
			enter(gpu, flags, -size);
	}
	end_entry(ticket, &totals);
	if (!granted)
		return -ENOMEM;
	run_oom_killer(gpu, flags, &totals);
	return 0;
}

void books_refund(const struct gpu *gpu, uint32_t flags, uint64_t size)
{
	uint64_t ticket = begin_entry();
	struct totals totals;

	enter(gpu, flags, -size);
	end_entry(ticket, &totals);
}

void books_set_busy(uint64_t bytes)
{
	struct totals totals;
	uint64_t ticket;

	if (!attach())
		return;
	ticket = begin_entry();
	books->extra_busy = bytes - machine.busy;
	end_entry(ticket, &totals);
}

void books_settle(struct totals *totals)
{
	if (attach())
		end_entry(begin_entry(), totals);
	else
		*totals = (struct totals){ 0 };
}
