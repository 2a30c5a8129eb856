/* SPDX-License-Identifier: MIT */
/* Whether OpenCL programs can find ROCm's driver. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cli.h"
#include "doctor.h"

#define VENDORS "/etc/OpenCL/vendors"
#define TRIAL_SECONDS 30

/* Only the loader knows where a bare name leads. A child asks, since loading runs ROCm's code. */
static const char *loading_problem(const char *library)
{
	CLEANUP(closep) int answer = memfd_create("answer", MFD_CLOEXEC);
	pid_t child = answer < 0 || fflush(stdout) ? -1 : fork();
	char said[1024] = "";
	int status;

	if (!child) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		alarm(TRIAL_SECONDS);
		_exit(!dlopen(library, RTLD_LAZY) && dprintf(answer, "%s", dlerror()));
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !status)
		return NULL;
	if (pread(answer, said, sizeof(said) - 1, 0) <= 0)
		return "a program that loads it dies";
	return report_keep(cli_format("%s", said));
}

static const char *installed_driver(const struct installs *installs)
{
	static const char *const names[] = { "libamdocl64.so", "libamdocl64.so.2",
					     "../opencl/lib/libamdocl64.so" };

	for (size_t i = 0; i < installs->count; i++)
		for (size_t j = 0; j < ARRAY_SIZE(names); j++) {
			const char *path = report_keep(
				cli_format("%s/%s", installs->list[i].folder, names[j]));

			if (!access(path, R_OK))
				return path;
		}
	return NULL;
}

/* Returns whether the file is about ROCm's driver at all. */
static bool check_icd(const char *file, const char *driver)
{
	CLEANUP(list_free) struct list lines = { 0 };
	const char *suffix = strrchr(file, '.'), *problem;

	if (!suffix || strcmp(suffix, ".icd") != 0 || !list_read(&lines, file, '\n') ||
	    !lines.count || !strstr(lines.items[0], "libamdocl64"))
		return false;
	problem = loading_problem(lines.items[0]);
	if (!problem) {
		report_ok("%s registers ROCm's driver.", file);
		return true;
	}
	report_problem("%s names a driver that does not load (%s).", file, problem);
	if (!driver)
		report_command("sudo rm %s", report_quote(file));
	else if (!loading_problem(driver))
		report_command("printf '%%s\\n' %s | sudo tee %s", report_quote(driver),
			       report_quote(file));
	else
		report_command("ldd %s", report_quote(driver));
	return true;
}

void check_opencl(const struct doctor *doctor)
{
	const char *driver = installed_driver(&doctor->installs),
		   *vendors = getenv("OCL_ICD_VENDORS");
	CLEANUP(list_free) struct list files = { 0 };
	size_t registered = 0;

	/* The variable may name one driver in place of a folder. */
	if (vendors && strstr(vendors, "amdocl")) {
		report_ok("OCL_ICD_VENDORS names ROCm's driver.");
		return;
	}
	vendors = vendors && *vendors == '/' ? vendors : VENDORS;
	list_drop_ins(&files, "", &vendors, 1);
	for (size_t i = 0; i < files.count; i++)
		registered += check_icd(files.items[i], driver);

	if (registered > 1 && report_is_clean()) {
		report_note("With more than one such file, programs may list each GPU twice.");
	} else if (!registered && driver) {
		report_problem(
			"ROCm's OpenCL driver is installed, but no file in %s registers it, so OpenCL programs see no GPU.",
			vendors);
		report_command("sudo mkdir -p %s", report_quote(vendors));
		report_command("printf '%%s\\n' %s | sudo tee %s/amdocl64.icd",
			       report_quote(driver), report_quote(vendors));
	} else if (!registered) {
		report_ok("ROCm's driver is not installed. Only OpenCL programs need it.");
	}
}
