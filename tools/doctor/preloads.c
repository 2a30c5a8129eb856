/* SPDX-License-Identifier: MIT */
/* Whether our library gets into programs, and whether a rival does. */
#include <dlfcn.h>

#include "cli.h"
#include "doctor.h"
#include "launch.h"
#include "library-check.h"
#include "preload.h"

/* Every preloaded library is in this process too, so the loader can be asked about it. */
static bool defines(void *library, const char *symbol)
{
	void *address = dlsym(library, symbol), *own = NULL, *definer = NULL;
	Dl_info info;

	return address && !dlinfo(library, RTLD_DI_LINKMAP, &own) &&
	       dladdr1(address, &info, &definer, RTLD_DL_LINKMAP) && own == definer;
}

static bool is_rival(const char *entry)
{
	void *library = dlopen(entry, RTLD_LAZY | RTLD_NOLOAD);
	bool rival;

	if (!library)
		return false;
	/* HIP itself may be preloaded, to choose one copy of it. */
	rival = defines(library, "hipMalloc") && !defines(library, "__hipRegisterFatBinary");
	dlclose(library);
	return rival;
}

static void report_rival(const char *entry, const char *place)
{
	report_problem(
		"%s in %s replaces hipMalloc. Its memory escapes the reserve, and makes copies run on the CPU; rocm-gtt does its job. Remove it.",
		entry, place);
}

static bool is_dangling(const char *entry)
{
	const char *path = report_keep(preload_expand("", entry));

	return *path == '/' && !strchr(path, '$') && access(path, F_OK);
}

static void check_variable(void)
{
	CLEANUP(list_free) struct list entries = { 0 };
	const char *value = getenv("LD_PRELOAD"), *kept = NULL;

	list_split(&entries, value ? value : "", " :");
	for (size_t i = 0; i < entries.count; i++) {
		const char *entry = entries.items[i];

		if (!is_rival(entry) && !is_dangling(entry))
			kept = report_keep(
				cli_format("%s%s%s", kept ? kept : "", kept ? ":" : "", entry));
	}
	for (size_t i = 0; i < entries.count; i++) {
		if (is_rival(entries.items[i]))
			report_rival(entries.items[i], "LD_PRELOAD");
		else if (is_dangling(entries.items[i]))
			report_problem(
				"LD_PRELOAD names %s, which does not exist, so every program prints an error.",
				entries.items[i]);
		else
			continue;
		if (kept)
			report_command("export LD_PRELOAD=%s", report_quote(kept));
		else
			report_command("unset LD_PRELOAD");
	}
}

static void check_entry(const char *entry, bool is_ours)
{
	const char *fault;

	if (is_rival(entry)) {
		report_rival(entry, PRELOAD_FILE);
		report_command("sudoedit " PRELOAD_FILE);
		return;
	}
	if (is_dangling(entry)) {
		report_problem(PRELOAD_FILE
			       " names %s, which does not exist, so every program prints an error.",
			       entry);
		report_command("%s", is_ours ? "sudo rocm-gtt disable" : "sudoedit " PRELOAD_FILE);
		return;
	}
	/* The loader looks for a bare name on its own path. */
	if (!is_ours || (!strchr(entry, '/') && overview_has_loaded(entry)))
		return;
	fault = report_keep(library_problem("", entry));
	if (fault) {
		report_problem(
			PRELOAD_FILE
			" names %s, which is unfit: %s. Take it out, and install rocm-gtt again.",
			entry, fault);
		report_command("sudo rocm-gtt disable");
	}
}

/* Returns whether it has an entry of ours. */
static bool check_file(void)
{
	struct preload preload;
	int error = preload_read("", &preload);
	const char *ours, *entry = NULL;

	if (error) {
		report_problem(PRELOAD_FILE
			       ": %s. It must be a small file that every user can read.",
			       strerror(-error));
		report_command("sudo chmod 644 " PRELOAD_FILE);
		return true;
	}
	ours = preload_next_ours(&preload, NULL);
	while ((entry = preload_next(&preload, entry))) {
		check_entry(entry, entry == ours);
		if (entry == ours)
			ours = preload_next_ours(&preload, ours);
	}
	return preload_next_ours(&preload, NULL);
}

void check_preload(const struct doctor *doctor)
{
	const char *library = report_keep(launch_library_path());
	bool is_enabled = check_file();

	check_variable();
	if (is_enabled) {
		if (report_is_clean())
			report_ok("rocm-gtt is enabled for every program.");
	} else if (dlsym(RTLD_DEFAULT, "rocm_gtt_get_usage")) {
		report_ok("rocm-gtt is preloaded in this environment.");
	} else if (access(library, R_OK)) {
		report_problem("%s: %m. Install rocm-gtt again.", library);
	} else if (doctor_finds_use(doctor)) {
		report_note(
			"rocm-gtt is not enabled, so it reaches only the programs that you start with `rocm-gtt run`. To reach them all:");
		report_command("sudo rocm-gtt enable");
	} else if (report_is_clean()) {
		report_ok("rocm-gtt is not enabled.");
	}
}
