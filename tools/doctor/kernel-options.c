/* SPDX-License-Identifier: MIT */
/* The kernel's GTT limit: mistyped, inconsistent, above RAM, or not yet in force. */
#include <inttypes.h>

#include "boot-tools.h"
#include "cli.h"
#include "doctor.h"
#include "gtt-limit.h"
#include "sysfile.h"
#include "text.h"

/* In bytes; 0 where nothing, or nothing valid, is set. */
struct limit {
	const struct boot_entry *entry;
	uint64_t bytes;
};

static const char *describe(const struct boot_entry *entry)
{
	return report_keep(cli_format("%s.%s=%s in %s", entry->module, entry->name, entry->value,
				      boot_origin(entry)));
}

static void advise_removal(const struct boot_entry *entry)
{
	CLEANUP(list_free) struct list commands = { 0 };

	if (entry->file && !strcmp(entry->file, GTT_LIMIT_FILE))
		list_add(&commands, cli_format("sudo rocm-gtt kernel-limit --clear"));
	else
		boot_entry_removal(&commands, entry);
	report_commands(&commands);
	/* kernel-limit yields to the command line for as long as the running kernel has it. */
	if (!entry->file)
		report_command("sudo reboot");
}

/* The nearest to what was meant that kernel-limit will take. */
static void advise_limit(const struct doctor *doctor, uint64_t meant)
{
	const struct gpu_plan *plan = gtt_limit_gpu(&doctor->overview);
	uint64_t most = gtt_limit_most(&doctor->overview);
	uint64_t limit = meant >= GIB ? min_u64(meant, most) : most;

	if (limit && !gtt_limit_strands(plan->gpu, limit))
		report_command("sudo rocm-gtt kernel-limit %" PRIu64 "%c",
			       limit / (limit % GIB ? MIB : GIB), limit % GIB ? 'M' : 'G');
}

/* Guides round the two parameters in different ways. */
static bool differ(uint64_t a, uint64_t b)
{
	return a && b && max_u64(a, b) - min_u64(a, b) > max_u64(a, b) / 32;
}

static struct limit find_limit(const struct boot *boot, const char *module, const char *name)
{
	struct limit limit = { boot_find(boot, module, name), 0 };

	if (limit.entry)
		gtt_limit_value(limit.entry, &limit.bytes);
	return limit;
}

/* The parameter that the entry has the looks of, or NULL. */
static const char *intended_name(const struct boot_entry *entry)
{
	const char *name = entry->name;

	if (entry->kind != BOOT_OPTION ||
	    !(strcasestr(entry->module, "ttm") || text_after(entry->module, "amd")))
		return NULL;
	if (strcasestr(name, "page") && strcasestr(name, "lim") && !strcasestr(name, "dma32"))
		return "pages_limit";
	if (strcasestr(name, "page") && strcasestr(name, "pool"))
		return "page_pool_size";
	return text_after(name, "gt") || text_after(name, "ggt") ? "gttsize" : NULL;
}

/* The size that a value in the wrong place or form stands for, or 0. */
static uint64_t intended_size(const char *value, bool in_mib)
{
	struct size size;

	if (!size_parse(value, &size))
		return size_bytes(size, 0);
	return strtoull(value, NULL, 10) * (in_mib ? MIB : (uint64_t)getpagesize());
}

static void check_entry(const struct doctor *doctor, const struct boot_entry *entry,
			const char *name)
{
	bool is_gttsize = !strcmp(name, "gttsize"), is_pool = !strcmp(name, "page_pool_size");
	const char *module = is_gttsize ? "amdgpu" : gtt_limit_module();
	struct limit winner = find_limit(&doctor->boot, module, name);
	bool for_other_ttm = !is_gttsize &&
			     boot_is_option(entry, strcmp(module, "ttm") ? "ttm" : "amdttm", name);
	uint64_t bytes;
	bool is_valid = gtt_limit_value(entry, &bytes);

	if (for_other_ttm) {
		/* Setting both is a way to suit either driver. With none loaded, either may be
		 * right. */
		if (winner.entry || is_pool || !gtt_limit_live())
			return;
		report_problem(
			"%s has no effect: this driver uses the module %s. Remove it, and set the limit again.",
			describe(entry), module);
	} else if (!boot_is_option(entry, module, name)) {
		report_problem("%s has no effect: the parameter is called %s.%s. Remove it%s.",
			       describe(entry), module, name,
			       winner.entry || is_pool ? "" : ", and set the limit again");
	} else if (!is_valid) {
		report_problem(
			"%s is not a plain number of %s, so the kernel rejects it, and the driver may not load. Remove it.",
			describe(entry), is_gttsize ? "MiB" : "pages");
	} else if (!is_pool && differ(bytes, winner.bytes)) {
		report_problem("%s is overridden by %s. Remove one.", describe(entry),
			       describe(winner.entry));
	} else {
		return;
	}
	advise_removal(entry);
	if (!is_pool && (!winner.entry || winner.entry == entry))
		advise_limit(doctor, intended_size(entry->value, is_gttsize));
}

static void check_entries(const struct doctor *doctor)
{
	for (const struct boot_entry *entry = doctor->boot.entries; entry; entry = entry->next) {
		const char *name = intended_name(entry), *pages;

		if (name)
			check_entry(doctor, entry, name);
		if (entry->kind != BOOT_IGNORED)
			continue;
		report_problem(
			"modprobe ignores \"%s\" in %s: it takes lines like \"options %s pages_limit=N\", from files named *.conf. Remove it, and set the limit again.",
			entry->value, entry->file, gtt_limit_module());
		advise_removal(entry);
		pages = strstr(entry->value, "pages_limit=");
		advise_limit(doctor,
			     intended_size(strchr(pages ? pages : entry->value, '=') + 1, !pages));
	}
}

static void check_grub(const struct doctor *doctor)
{
	CLEANUP(list_free) struct list lines = { 0 };
	CLEANUP(list_free) struct list words = { 0 };

	list_read(&lines, GRUB_DEFAULTS, '\n');
	for (size_t i = 0; i < lines.count; i++)
		if (text_after(text_skip_blanks(lines.items[i]), "GRUB_CMDLINE_LINUX"))
			list_split(&words, lines.items[i], " \t\r\"'");
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];

		if (!boot_mentions_limit(word) || list_has(&doctor->boot.command_line, word))
			continue;
		report_problem(
			"%s is in " GRUB_DEFAULTS
			", but not in force: the kernel was started without it. Update the boot menu, and reboot.",
			word);
		report_command("%s", report_keep(boot_grub_command()));
	}
}

static bool is_above_ram(const struct doctor *doctor, struct limit limit)
{
	uint64_t ram = doctor->overview.machine.ram;

	if (!ram || limit.bytes <= ram)
		return false;
	if (limit.entry) {
		report_problem(
			"%s is above the %s of RAM, so programs are offered memory that does not exist, and can freeze the machine. Remove it, and set a lower limit.",
			describe(limit.entry), size_format(ram).text);
		advise_removal(limit.entry);
	} else {
		report_problem(
			"The limit in force, %s, is above the %s of RAM. Set a lower one, and reboot.",
			size_format(limit.bytes).text, size_format(ram).text);
	}
	advise_limit(doctor, 0);
	return true;
}

static bool is_inconsistent(const struct doctor *doctor, struct limit pages, struct limit gtt)
{
	uint64_t ttm = pages.bytes ? pages.bytes : gtt_limit_live(), mib = 0;

	/* It may come from a stale initramfs. Only root can read it. */
	if (!gtt.entry && !pages.entry &&
	    sysfile_number(&mib, "/sys/module/amdgpu/parameters/gttsize"))
		gtt.bytes = mib * MIB;
	/* A gttsize below TTM's default is merely a cap. */
	if (!differ(gtt.bytes, ttm) || (!pages.bytes && gtt.bytes < ttm))
		return false;
	report_problem(
		"%s asks for %s, but %s.pages_limit %s %s, and the lower one holds. Remove gttsize%s.",
		gtt.entry ? describe(gtt.entry) : "amdgpu.gttsize", size_format(gtt.bytes).text,
		gtt_limit_module(), pages.bytes ? "is set to" : "is not set, and stays at",
		size_format(ttm).text, pages.bytes ? "" : ", and set the limit again");
	if (gtt.entry)
		advise_removal(gtt.entry);
	if (!pages.bytes)
		advise_limit(doctor, gtt.bytes);
	return true;
}

static bool is_pending(struct limit limit, uint64_t live)
{
	if (!limit.bytes || !live || limit.bytes == live)
		return false;
	report_problem(
		"%s asks for %s, but is not in force: the limit is %s. %s", describe(limit.entry),
		size_format(limit.bytes).text, size_format(live).text,
		limit.entry->file
			? "Rebuild the initramfs, which has its own copy of that file, and reboot."
			: "Something has changed it since boot. Reboot.");
	if (limit.entry->file)
		doctor_advise_initramfs();
	report_command("sudo reboot");
	return true;
}

void check_kernel_limit(const struct doctor *doctor)
{
	struct limit pages = find_limit(&doctor->boot, gtt_limit_module(), "pages_limit");
	struct limit gtt = find_limit(&doctor->boot, "amdgpu", "gttsize");
	const struct gpu_plan *plan = gtt_limit_gpu(&doctor->overview);
	uint64_t live = plan ? plan->gpu->gtt_total : 0;
	bool too_large;

	check_entries(doctor);
	check_grub(doctor);
	too_large = is_above_ram(doctor, gtt);
	too_large |= is_above_ram(doctor, pages);
	if (too_large || is_inconsistent(doctor, pages, gtt) ||
	    is_pending(pages, gtt_limit_live()) || is_pending(gtt, live))
		return;
	/* A discrete card's GTT may be sized by its own memory. */
	if (doctor_has(doctor, GPU_APU) && is_above_ram(doctor, (struct limit){ NULL, live }))
		return;
	if (!gtt.bytes && differ(pages.bytes, live)) {
		report_problem(
			"%s is in force, but this driver has sized GTT at %s without it. Remove it, and set the limit again.",
			describe(pages.entry), size_format(live).text);
		advise_removal(pages.entry);
		advise_limit(doctor, pages.bytes);
	} else if (plan && report_is_clean()) {
		report_ok("The kernel's GTT limit is %s.", size_or_unknown(live).text);
	}
}
