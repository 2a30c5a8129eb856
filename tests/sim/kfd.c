/* The ioctls of /dev/kfd. */
#include <errno.h>
#include <linux/kfd_ioctl.h>

#include "books.h"
#include "buffers.h"
#include "control.h"
#include "events.h"
#include "ioctls.h"
#include "queue.h"
#include "util.h"

#define HUGE_PAGE (UINT64_C(2) << 20)

static int get_version(struct kfd_ioctl_get_version_args *args)
{
	args->major_version = 1;
	args->minor_version = 11;
	return 0;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args)
{
	struct kfd_process_device_apertures *apertures =
		(void *)args->kfd_process_device_apertures_ptr;
	unsigned int room = args->num_of_nodes;

	if (!room || room > machine.gpu_count)
		args->num_of_nodes = machine.gpu_count;
	for (unsigned int i = 0; room && i < args->num_of_nodes; i++)
		apertures[i] = (struct kfd_process_device_apertures){
			.lds_base = 1ull << 48,
			.lds_limit = (1ull << 48) + UINT32_MAX,
			.scratch_base = 2ull << 48,
			.scratch_limit = (2ull << 48) + UINT32_MAX,
			.gpuvm_base = 1ull << 24,
			.gpuvm_limit = (1ull << 47) - 1,
			.gpu_id = machine.gpus[i].id,
		};
	return 0;
}

/* The unmap ioctl's arguments have the same layout. */
static int set_mapped(struct kfd_ioctl_map_memory_to_gpu_args *args, bool mapped)
{
	int error = buffer_set_mapped(args->handle, (const uint32_t *)args->device_ids_array_ptr,
				      args->n_devices, mapped);

	if (!error)
		args->n_success = args->n_devices;
	return error;
}

static uint64_t narrow(uint64_t room, uint64_t limit, uint64_t used)
{
	if (used > limit)
		return 0;
	return limit - used < room ? limit - used : room;
}

static int get_available_memory(struct kfd_ioctl_get_available_memory_args *args)
{
	const struct gpu *gpu = gpu_by_id(args->gpu_id);
	struct totals totals;
	uint64_t room;

	if (!gpu)
		return -EINVAL;
	books_settle(&totals);
	room = narrow(UINT64_MAX, gpu->bank, totals.usage.bank[gpu->index]);
	if (gpu->vram_is_gtt) {
		room = narrow(room, machine.gtt_limit, totals.gtt);
		room = narrow(room, machine.system_limit, totals.gtt + totals.usage.userptr);
	}
	args->available = room / HUGE_PAGE * HUGE_PAGE;
	return 0;
}

static int get_clock_counters(struct kfd_ioctl_get_clock_counters_args *args)
{
	args->gpu_clock_counter = args->cpu_clock_counter = args->system_clock_counter = now_ns();
	args->system_clock_freq = 1000000000;
	return 0;
}

/* By number alone, as in the kernel: the arguments' size grows from one version to the next. */
int kfd_ioctl(unsigned int request, void *args)
{
	switch (_IOC_NR(request)) {
	case _IOC_NR(AMDKFD_IOC_GET_VERSION):
		return get_version(args);
	case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
		return get_apertures(args);
	case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
		return control_disturb(SIM_ALLOCATE) ?: buffer_allocate(args);
	case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
		return buffer_free(((struct kfd_ioctl_free_memory_of_gpu_args *)args)->handle);
	case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
		return control_disturb(SIM_MAP) ?: set_mapped(args, true);
	case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
		return set_mapped(args, false);
	case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
		return get_available_memory(args);
	case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
		return queue_create(args);
	case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
		return queue_destroy(((struct kfd_ioctl_destroy_queue_args *)args)->queue_id);
	case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
		return event_create(args);
	case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
		return event_wait(args);
	case _IOC_NR(AMDKFD_IOC_SET_EVENT):
		event_interrupt();
		return 0;
	case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
		return get_clock_counters(args);
	case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
		((struct kfd_ioctl_get_tile_config_args *)args)->gb_addr_config = 0x242;
		return 0;
	case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
		((struct kfd_ioctl_set_xnack_mode_args *)args)->xnack_enabled = 0;
		return 0;
	case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
	case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
	case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
	case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
	case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
	case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
	case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
	case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
		return 0;
	default:
		trace("unsupported ioctl %#x", _IOC_NR(request));
		return -EINVAL;
	}
}
