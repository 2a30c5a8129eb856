/* SPDX-License-Identifier: MIT */
#include "survey.h"

#include <amdgpu.h>
#include <fcntl.h>

#include "cli.h"
#include "preload.h"

static void stand_aside(struct survey *survey)
{
	survey->plan = (struct plan){ .gpu_count = survey->machine.gpu_count };
	for (size_t i = 0; i < survey->plan.gpu_count; i++)
		survey->plan.gpus[i] =
			(struct gpu_plan){ .gpu = &survey->machine.gpus[i], .mode = MODE_OFF };
}

void survey_take(struct survey *survey)
{
	machine_read(&survey->machine);
	pci_read(&survey->pci, &survey->machine);
	survey->config_is_valid = config_load(&survey->config) &&
				  plan_make(&survey->plan, &survey->machine, &survey->config,
					    &(struct program){ 0 }, environ);
	if (!survey->config_is_valid)
		stand_aside(survey);
}

void survey_free(struct survey *survey)
{
	config_free(&survey->config);
}

bool survey_is_enabled(void)
{
	struct preload preload;
	const char *entry = NULL;

	if (preload_read("", &preload))
		return false;
	while ((entry = preload_next_ours(&preload, entry))) {
		CLEANUP(freep) char *path = preload_expand("", entry);

		if (!access(path, R_OK))
			return true;
	}
	return false;
}

uint64_t survey_usable_without(const struct survey *survey, const struct gpu *gpu)
{
	/* The kernel offers a GTT limit above RAM at its face value. */
	if (gpu->pool_is_gtt && survey->machine.ram)
		return min_u64(gpu->pool_size, survey->machine.ram);
	return gpu->pool_size;
}

uint64_t survey_usable_with(const struct survey *survey, const struct gpu_plan *plan)
{
	return plan->mode == MODE_OFF ? survey_usable_without(survey, plan->gpu) : plan->total;
}

char *survey_gpu_name(const struct gpu *gpu)
{
	CLEANUP(freep) char *path = cli_format(RENDER_DEVICE, gpu->render_minor);
	CLEANUP(closep) int fd = open(path, O_RDWR | O_CLOEXEC);
	amdgpu_device_handle device;
	uint32_t major, minor;
	const char *name;
	char *copy;

	if (fd < 0 || amdgpu_device_initialize(fd, &major, &minor, &device))
		return NULL;
	name = amdgpu_get_marketing_name(device);
	copy = name ? cli_format("%s", name) : NULL;
	amdgpu_device_deinitialize(device);
	return copy;
}

const char *gpu_kind_name(enum gpu_kind kind)
{
	static const char *const names[] = {
		[GPU_UNKNOWN] = "unknown",
		[GPU_APU] = "APU",
		[GPU_DISCRETE] = "discrete",
		[GPU_UNIFIED] = "unified",
	};

	return names[kind];
}

struct size_text size_or_unknown(uint64_t bytes)
{
	return bytes ? size_format(bytes) : (struct size_text){ "unknown" };
}
