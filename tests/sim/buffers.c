#include "buffers.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "books.h"
#include "util.h"

#define PAGE 4096

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

struct buffer {
	uint64_t handle, base, size;
	uint64_t cpu_base; /* differs from base for memory that the program registered */
	uint32_t flags, mapped_on;
	const struct gpu *gpu;
};

static struct table {
	pthread_mutex_t lock;
	void *by_handle, *by_address; /* tsearch() trees */
	uint64_t count, created, bytes;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

static uint64_t last_handle;

/* A child owns none of its parent's buffers. The trees may be half-updated, so leave them be. */
static void reset_after_fork(void)
{
	/* Still reachable, for LeakSanitizer. */
	__attribute__((used)) static void *volatile inherited[2];

	if (table.by_handle) {
		inherited[0] = table.by_handle;
		inherited[1] = table.by_address;
	}
	table = (struct table){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_after_fork);
}

static int compare_handles(const void *left, const void *right)
{
	const struct buffer *a = left, *b = right;

	return (a->handle > b->handle) - (a->handle < b->handle);
}

/* Ranges that overlap are equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct buffer *a = left, *b = right;

	return (a->base >= b->base + b->size) - (b->base >= a->base + a->size);
}

static struct buffer *find_handle(uint64_t handle)
{
	struct buffer key = { .handle = handle };
	struct buffer **node = tfind(&key, &table.by_handle, compare_handles);

	return node ? *node : NULL;
}

static struct buffer *find_range(uint64_t base, uint64_t size)
{
	struct buffer key = { .base = base, .size = size };
	struct buffer **node = tfind(&key, &table.by_address, compare_ranges);

	return node ? *node : NULL;
}

static void insert(struct buffer *buffer)
{
	struct buffer *stale;

	pthread_mutex_lock(&table.lock);
	/* A restarted runtime may reuse the address of a buffer that it never freed. */
	while ((stale = find_range(buffer->base, buffer->size)))
		tdelete(stale, &table.by_address, compare_ranges);
	if (!tsearch(buffer, &table.by_handle, compare_handles) ||
	    (buffer->base && !tsearch(buffer, &table.by_address, compare_ranges)))
		die(SIGABRT, "no memory for the table of buffers");
	table.count++;
	table.created++;
	table.bytes += buffer->size;
	pthread_mutex_unlock(&table.lock);
}

static struct buffer *extract(uint64_t handle)
{
	struct buffer *buffer;

	pthread_mutex_lock(&table.lock);
	buffer = find_handle(handle);
	if (buffer) {
		tdelete(buffer, &table.by_handle, compare_handles);
		if (find_range(buffer->base, buffer->size) == buffer)
			tdelete(buffer, &table.by_address, compare_ranges);
		table.count--;
		table.bytes -= buffer->size;
	}
	pthread_mutex_unlock(&table.lock);
	return buffer;
}

static const char *kind_of(uint32_t flags)
{
	if (flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM)
		return "VRAM";
	if (flags & KFD_IOC_ALLOC_MEM_FLAGS_GTT)
		return "GTT";
	return flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR ? "USERPTR" : "MMIO";
}

int buffer_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args)
{
	bool userptr = args->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR;
	uint64_t size = (args->size + PAGE - 1) / PAGE * PAGE;
	const struct gpu *gpu = gpu_by_id(args->gpu_id);
	struct buffer *buffer;
	int error;

	if (!gpu || !size)
		return -EINVAL;
	buffer = malloc(sizeof(*buffer));
	error = buffer ? books_charge(gpu, args->flags, size) : -ENOMEM;
	trace("alloc gpu=%u bytes=%" PRIu64 " %s%s%s%s", gpu->id, size, kind_of(args->flags),
	      args->flags & KFD_IOC_ALLOC_MEM_FLAGS_COHERENT ? " coherent" : "",
	      args->flags & KFD_IOC_ALLOC_MEM_FLAGS_UNCACHED ? " uncached" : "",
	      error ? " REFUSED" : "");
	if (error) {
		free(buffer);
		return error;
	}
	*buffer = (struct buffer){
		.handle = ADD(&last_handle, 1),
		.base = args->va_addr,
		.size = size,
		.cpu_base = userptr ? args->mmap_offset : args->va_addr,
		.flags = args->flags,
		.gpu = gpu,
	};
	args->handle = buffer->handle;
	args->mmap_offset = buffer->handle * PAGE;
	insert(buffer);
	return 0;
}

int buffer_free(uint64_t handle)
{
	struct buffer *buffer = extract(handle);

	if (!buffer)
		return -EINVAL;
	books_refund(buffer->gpu, buffer->flags, buffer->size);
	trace("free bytes=%" PRIu64, buffer->size);
	free(buffer);
	return 0;
}

static int update_page_tables(struct buffer *buffer, uint32_t gpus, bool mapped)
{
	if (!mapped) {
		buffer->mapped_on &= ~gpus;
		return 0;
	}
	/* The GPU is a thread, so it needs access where the runtime gives the CPU none. */
	if (buffer->flags & (KFD_IOC_ALLOC_MEM_FLAGS_VRAM | KFD_IOC_ALLOC_MEM_FLAGS_GTT) &&
	    mprotect((void *)buffer->base, buffer->size, PROT_READ | PROT_WRITE))
		return -ENOMEM;
	buffer->mapped_on |= gpus;
	return 0;
}

int buffer_set_mapped(uint64_t handle, const uint32_t *gpu_ids, uint32_t count, bool mapped)
{
	struct buffer *buffer;
	uint32_t gpus = 0;
	int error;

	for (uint32_t i = 0; i < count; i++) {
		const struct gpu *gpu = gpu_by_id(gpu_ids[i]);

		if (!gpu)
			return -EINVAL;
		gpus |= 1u << gpu->index;
	}
	pthread_mutex_lock(&table.lock);
	buffer = find_handle(handle);
	error = buffer ? update_page_tables(buffer, gpus, mapped) : -EINVAL;
	pthread_mutex_unlock(&table.lock);
	return error;
}

void *buffer_translate(const struct gpu *gpu, uint64_t address, uint64_t size)
{
	const struct buffer *buffer;

	pthread_mutex_lock(&table.lock);
	buffer = find_range(address, 1);
	if (!buffer || !(buffer->mapped_on & 1u << gpu->index) ||
	    address + size > buffer->base + buffer->size)
		die(SIGABRT, "GPU %u page fault at %#" PRIx64, gpu->id, address);
	address += buffer->cpu_base - buffer->base;
	pthread_mutex_unlock(&table.lock);
	return (void *)address;
}

/* Not memcpy(): ThreadSanitizer would see the access, but not the signals that order it. */
void buffer_copy(const struct gpu *gpu, uint64_t destination, uint64_t source, uint64_t size)
{
	volatile char *to = size ? buffer_translate(gpu, destination, size) : NULL;
	const char *from = size ? buffer_translate(gpu, source, size) : NULL;
	uint64_t i = 0;

	for (; i + sizeof(unaligned_word) <= size; i += sizeof(unaligned_word))
		*(volatile unaligned_word *)(to + i) = *(const unaligned_word *)(from + i);
	for (; i < size; i++)
		to[i] = from[i];
}

void buffers_count(struct sim_stats *stats)
{
	pthread_mutex_lock(&table.lock);
	stats->buffers = table.count;
	stats->buffers_created = table.created;
	stats->bytes = table.bytes;
	pthread_mutex_unlock(&table.lock);
}

bool sim_find_buffer(const void *address, struct sim_buffer *buffer)
{
	const struct buffer *found;

	pthread_mutex_lock(&table.lock);
	found = find_range((uintptr_t)address, 1);
	if (found)
		*buffer = (struct sim_buffer){ found->base, found->size, found->flags,
					       found->mapped_on };
	pthread_mutex_unlock(&table.lock);
	return found;
}
