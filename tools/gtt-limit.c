/* SPDX-License-Identifier: MIT */
#include "gtt-limit.h"

#include <ctype.h>

#include "sysfile.h"

const char *gtt_limit_module(void)
{
	return access("/sys/module/amdttm", F_OK) ? "ttm" : "amdttm";
}

uint64_t gtt_limit_live(void)
{
	uint64_t pages = 0, bytes;

	sysfile_number(&pages, "/sys/module/%s/parameters/pages_limit", gtt_limit_module());
	return __builtin_mul_overflow(pages, getpagesize(), &bytes) ? 0 : bytes;
}

bool gtt_limit_is_set_by(const struct boot_entry *entry)
{
	return boot_is_option(entry, gtt_limit_module(), "pages_limit") ||
	       boot_is_option(entry, "amdgpu", "gttsize");
}

bool gtt_limit_value(const struct boot_entry *entry, uint64_t *bytes)
{
	bool in_mib = !strcmp(entry->name, "gttsize");
	uint64_t number;
	char *end;

	*bytes = 0;
	if (in_mib && !strcmp(entry->value, "-1"))
		return true;
	number = strtoull(entry->value, &end, 0);
	if (!isdigit((unsigned char)*entry->value) || *end)
		return false;
	if (__builtin_mul_overflow(number, in_mib ? MIB : (uint64_t)getpagesize(), bytes))
		*bytes = UNLIMITED;
	return true;
}

const struct gpu_plan *gtt_limit_gpu(const struct overview *overview)
{
	const struct plan *plan = &overview->plan;

	for (size_t i = 0; i < plan->gpu_count; i++)
		if (plan->gpus[i].gpu->kind == GPU_APU)
			return &plan->gpus[i];
	return plan->gpu_count ? plan->gpus : NULL;
}

uint64_t gtt_limit_most(const struct overview *overview)
{
	const struct gpu_plan *plan = gtt_limit_gpu(overview);

	if (!plan || !overview->config_is_valid)
		return 0;
	return left_of(overview->machine.ram, plan->reserve) / MIB * MIB;
}

bool gtt_limit_strands(const struct gpu *gpu, uint64_t limit)
{
	if (gpu->kind != GPU_APU)
		return false;
	if (gpu->pool_is_gtt)
		return limit < gpu->vram_total;
	/* From Linux 6.15 a carve-out is in use only while it is no smaller than GTT. */
	return gpu->gtt_total && gpu->vram_total >= gpu->gtt_total && limit > gpu->vram_total;
}
