/* SPDX-License-Identifier: MIT */
#include "runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>

#include "util.h"

/* Every runtime has it, and we do not. */
#define MARK_OF_RUNTIME "hsa_amd_agent_iterate_memory_pools"
#define MARK_OF_OURS "rocm_gtt_get_usage"

static _Atomic(struct runtime *) known;

/* Opens a loaded object. The program itself comes back as NULL: its scope includes us. */
static void *open_loaded(const char *path)
{
	return path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static const char *object_at(const void *address)
{
	struct link_map *map;
	Dl_info info;

	return address && dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP) ? map->l_name
										  : NULL;
}

/* The runtime's file, if it is this object or one of its dependencies. */
static const char *runtime_below(const char *path)
{
	void *object = open_loaded(path);
	const char *found;

	if (!object)
		return NULL;
	found = object_at(dlsym(object, MARK_OF_RUNTIME));
	dlclose(object);
	return found;
}

struct nth_object {
	size_t skip;
	char *path;
};

static int copy_nth_path(struct dl_phdr_info *object, size_t size, void *data)
{
	struct nth_object *nth = data;

	(void)size;
	if (nth->skip--)
		return 0;
	nth->path = strdup(object->dlpi_name);
	return 1;
}

/* One object a walk, since dlopen() inside dl_iterate_phdr() takes the loader's locks backwards. */
static const char *any_loaded_runtime(void)
{
	for (size_t i = 0;; i++) {
		struct nth_object nth = { .skip = i };
		const char *found;

		if (!dl_iterate_phdr(copy_nth_path, &nth))
			return NULL;
		found = runtime_below(nth.path);
		free(nth.path);
		if (found)
			return found;
	}
}

static bool resolve(struct runtime *runtime, void *scope)
{
	return (runtime->init = dlsym(scope, "hsa_init")) &&
	       (runtime->shut_down = dlsym(scope, "hsa_shut_down")) &&
	       (runtime->system_get_info = dlsym(scope, "hsa_system_get_info")) &&
	       (runtime->iterate_agents = dlsym(scope, "hsa_iterate_agents")) &&
	       (runtime->agent_get_info = dlsym(scope, "hsa_agent_get_info")) &&
	       (runtime->memory_free = dlsym(scope, "hsa_memory_free")) &&
	       (runtime->iterate_pools = dlsym(scope, MARK_OF_RUNTIME)) &&
	       (runtime->pool_get_info = dlsym(scope, "hsa_amd_memory_pool_get_info")) &&
	       (runtime->pool_allocate = dlsym(scope, "hsa_amd_memory_pool_allocate")) &&
	       (runtime->pool_free = dlsym(scope, "hsa_amd_memory_pool_free")) &&
	       (runtime->allow_access = dlsym(scope, "hsa_amd_agents_allow_access")) &&
	       (runtime->pointer_info = dlsym(scope, "hsa_amd_pointer_info")) &&
	       (runtime->set_userdata = dlsym(scope, "hsa_amd_pointer_info_set_userdata"));
}

static struct runtime *find_known(struct runtime *list, const char *path)
{
	while (list && strcmp(list->path, path) != 0)
		list = list->next;
	return list;
}

static const struct runtime *adopt(const char *path, bool is_global)
{
	struct runtime *runtime = find_known(atomic_load(&known), path), *rival;
	void *object;

	if (runtime)
		return runtime;
	/* Never closed, so that a plug-in's dlclose() cannot leave our pointers dangling. */
	object = open_loaded(path);
	runtime = calloc(1, sizeof(*runtime));
	/* RTLD_NEXT keeps other interposers in the chain, but a second copy of us would act twice.
	 */
	if (!object || !runtime ||
	    !resolve(runtime, is_global && !dlsym(RTLD_NEXT, MARK_OF_OURS) ? RTLD_NEXT : object)) {
		free(runtime);
		return NULL;
	}
	runtime->path = path;
	while (!atomic_compare_exchange_weak(&known, &runtime->next, runtime)) {
		rival = find_known(runtime->next, path);
		if (rival) {
			free(runtime);
			return rival;
		}
	}
	return runtime;
}

const struct runtime *runtime_find(const void *caller)
{
	int saved_errno = errno;
	const char *global = object_at(dlsym(RTLD_NEXT, MARK_OF_RUNTIME)), *path = global;
	const struct runtime *runtime;

	/* After dlopen(RTLD_LOCAL) the runtime is in the caller's scope alone. */
	if (!path)
		path = runtime_below(object_at(caller));
	if (!path)
		path = any_loaded_runtime();
	runtime = path ? adopt(path, global) : NULL;
	dlerror();
	errno = saved_errno;
	return runtime;
}

const struct runtime *runtime_of(const void *caller)
{
	const struct runtime *latest = atomic_load_explicit(&known, memory_order_acquire);

	return latest && !latest->next ? latest : runtime_find(caller);
}

bool runtime_is_running(const struct runtime *runtime)
{
	uint16_t major;

	return runtime->system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &major) ==
	       HSA_STATUS_SUCCESS;
}
