ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = \
	-include build-config.h \
	-I$(top_srcdir)/lib \
	-I$(top_srcdir)/lib/common \
	-DLIBDIR='"$(libdir)"' \
	-DSYSCONFDIR='"$(sysconfdir)"' \
	$(DRM_CFLAGS) $(INIH_CFLAGS) $(JSON_CFLAGS) $(KMOD_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS)
PRODUCT_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -ffunction-sections -fdata-sections

CLEANFILES =
EXTRA_DIST = LICENSE

# What the library and the command share, so that the command shows what the library will do.
noinst_LTLIBRARIES = libcommon.la
libcommon_la_CFLAGS = $(PRODUCT_CFLAGS)
libcommon_la_SOURCES = \
	lib/common/cgroup.c lib/common/cgroup.h \
	lib/common/config-parse.c \
	lib/common/config.c lib/common/config.h \
	lib/common/gfx.c lib/common/gfx.h \
	lib/common/holder-lock.h \
	lib/common/machine.c lib/common/machine.h \
	lib/common/plan.c lib/common/plan.h \
	lib/common/precedence.c lib/common/precedence.h \
	lib/common/program.c lib/common/program.h \
	lib/common/room.c lib/common/room.h \
	lib/common/setting.c lib/common/setting.h \
	lib/common/size.c lib/common/size.h \
	lib/common/sysfile.c lib/common/sysfile.h \
	lib/common/text.c lib/common/text.h \
	lib/common/util.h

lib_LTLIBRARIES = libforcegttalloc.la
include_HEADERS = lib/rocm-gtt.h
libforcegttalloc_la_CFLAGS = $(PRODUCT_CFLAGS)
libforcegttalloc_la_SOURCES = \
	lib/allocator.c lib/allocator.h \
	lib/budget.c lib/budget.h \
	lib/buffers.c lib/buffers.h \
	lib/claim.c lib/claim.h \
	lib/companion.c lib/companion.h \
	lib/environment.c lib/environment.h \
	lib/export.h \
	lib/holder.c lib/holder.h \
	lib/hooks.c \
	lib/locks.c lib/locks.h \
	lib/log.c lib/log.h \
	lib/native.c lib/native.h \
	lib/objects.c lib/objects.h \
	lib/pointers.c lib/pointers.h \
	lib/pools.c lib/pools.h \
	lib/runtime.c lib/runtime.h \
	lib/sanitizer.c \
	lib/session.c lib/session.h \
	lib/slab.c lib/slab.h \
	lib/spill.c lib/spill.h \
	lib/table.c lib/table.h \
	lib/api/hip-calls.c lib/api/hip-calls.h \
	lib/api/late.c lib/api/late.h \
	lib/api/patch.c \
	lib/api/pluggable.c \
	lib/api/rebind.c lib/api/rebind.h \
	lib/api/usage.c \
	lib/target/bundle.c lib/target/bundle.h \
	lib/target/code.c lib/target/code.h \
	lib/target/elf-file.c lib/target/elf-file.h \
	lib/target/known-chips.c lib/target/known-chips.h \
	lib/target/rocblas.c lib/target/rocblas.h \
	lib/target/survey.c lib/target/survey.h \
	lib/target/target.c lib/target/target.h \
	lib/target/unpack.c lib/target/unpack.h \
	lib/target/verdict.c lib/target/verdict.h
libforcegttalloc_la_LDFLAGS = \
	-version-info 0:0:0 \
	-Wl,--version-script=$(top_srcdir)/lib/libforcegttalloc.sym \
	-Wl,--gc-sections -Wl,-z,defs -Wl,-z,nodelete
libforcegttalloc_la_LIBADD = libcommon.la $(PRELOAD_INIH_LIBS) $(LAZY_BINDING)
EXTRA_libforcegttalloc_la_DEPENDENCIES = lib/libforcegttalloc.sym
EXTRA_DIST += lib/libforcegttalloc.sym

bin_PROGRAMS = rocm-gtt
rocm_gtt_SOURCES = \
	lib/target/elf-file.c lib/target/known-chips.c \
	tools/commands.h \
	tools/container-args.c \
	tools/enable.c \
	tools/env.c \
	tools/kernel-limit.c \
	tools/main.c \
	tools/run.c \
	tools/doctor/access.c \
	tools/doctor/anonymous.c tools/doctor/anonymous.h \
	tools/doctor/configuration.c \
	tools/doctor/device-list.c \
	tools/doctor/doctor.c tools/doctor/doctor.h \
	tools/doctor/driver.c \
	tools/doctor/environment.c \
	tools/doctor/installs.c tools/doctor/installs.h \
	tools/doctor/kernel-options.c \
	tools/doctor/limit-advice.c tools/doctor/limit-advice.h \
	tools/doctor/memory.c \
	tools/doctor/ollama.c \
	tools/doctor/opencl.c \
	tools/doctor/override.c \
	tools/doctor/preloads.c \
	tools/doctor/report.c tools/doctor/report.h \
	tools/doctor/runtime.c \
	tools/doctor/unit.c tools/doctor/unit.h \
	tools/doctor/variables.c tools/doctor/variables.h \
	tools/selftest/hip.c tools/selftest/hip.h \
	tools/selftest/pattern.c tools/selftest/pattern.h \
	tools/selftest/progress.c tools/selftest/progress.h \
	tools/selftest/selftest.c \
	tools/selftest/trial.c tools/selftest/trial.h \
	tools/selftest/verdict.c tools/selftest/verdict.h \
	tools/selftest/worker.c \
	tools/status/json.c \
	tools/status/status.c tools/status/status.h \
	tools/status/text.c \
	tools/support/atomic-file.c tools/support/atomic-file.h \
	tools/support/boot.c tools/support/boot.h \
	tools/support/boot-grub.c tools/support/boot-grub.h \
	tools/support/boot-tools.c tools/support/boot-tools.h \
	tools/support/cli.c tools/support/cli.h \
	tools/support/gtt-limit.c tools/support/gtt-limit.h \
	tools/support/launch.c tools/support/launch.h \
	tools/support/library-check.c tools/support/library-check.h \
	tools/support/list.c tools/support/list.h \
	tools/support/output.c tools/support/output.h \
	tools/support/overview.c tools/support/overview.h \
	tools/support/pci.c tools/support/pci.h \
	tools/support/preload.c tools/support/preload.h \
	tools/support/preload-text.c tools/support/preload-text.h \
	tools/support/process.c tools/support/process.h \
	tools/support/root-path.c tools/support/root-path.h \
	tools/support/shell.c tools/support/shell.h
TOOLS_CPPFLAGS = -I$(top_srcdir)/tools -I$(top_srcdir)/tools/support
rocm_gtt_CPPFLAGS = $(AM_CPPFLAGS) $(TOOLS_CPPFLAGS)
rocm_gtt_LDADD = libcommon.la $(INIH_LIBS) $(DRM_LIBS) $(JSON_LIBS) $(KMOD_LIBS)

if BUILD_STUB
noinst_DATA = lib/stub32.so
endif
lib/stub32.so: lib/stub32.c lib/$(am__dirstamp)
	$(AM_V_CCLD)$(CC) $(STUB_FLAGS) -Os -s -Wl,-soname,$(library).0 -o $@ $<
CLEANFILES += lib/stub32.so
EXTRA_DIST += lib/stub32.c

python_module = \
	python/rocm_gtt/__init__.py \
	python/rocm_gtt/_build.py \
	python/rocm_gtt/py.typed \
	python/rocm_gtt/wheel.py
EXTRA_DIST += $(python_module) python/backend.py python/pyproject.toml

if HAVE_PYTHON
moduledir = $(pythondir)/rocm_gtt
module_DATA = $(python_module)
nodist_module_DATA = python/build.txt
endif

python/build.txt: Makefile
	$(AM_V_GEN)$(MKDIR_P) python && \
	printf '%s\n' '$(PACKAGE_VERSION)' '$(libdir)/libforcegttalloc.so.0' >$@
CLEANFILES += python/build.txt

pkgconfig_DATA = pkgconfig/rocm-gtt.pc
dist_man_MANS = man/rocm-gtt.1 man/rocm-gtt.conf.5
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/rocm-gtt
manual = $(wildcard $(srcdir)/README.md $(srcdir)/docs/*.md)
EXTRA_DIST += $(manual) etc/rocm-gtt.conf

EXTRA_DIST += scripts .clang-format .clang-tidy

# For clang-tidy, which runs outside the build tree.
.PHONY: print-lint-flags
print-lint-flags:
	@printf '%s ' $(patsubst -I$(top_srcdir)%,-I$(abs_top_srcdir)%,\
		$(PROBE_CPPFLAGS) $(TOOLS_CPPFLAGS)) $(AM_CFLAGS)

include install.am
include packaging.am
include tests/tests.am
