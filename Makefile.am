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
TESTS =
check_LTLIBRARIES =
check_PROGRAMS =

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
	lib/environment.c lib/environment.h \
	lib/export.h \
	lib/holder.c lib/holder.h \
	lib/hooks.c \
	lib/locks.c lib/locks.h \
	lib/log.c lib/log.h \
	lib/native.c lib/native.h \
	lib/pointers.c lib/pointers.h \
	lib/pools.c lib/pools.h \
	lib/runtime.c lib/runtime.h \
	lib/sanitizer.c \
	lib/session.c lib/session.h \
	lib/slab.c lib/slab.h \
	lib/spill.c lib/spill.h \
	lib/table.c lib/table.h \
	lib/usage.c
libforcegttalloc_la_LDFLAGS = \
	-version-info 0:0:0 \
	-Wl,--version-script=$(top_srcdir)/lib/libforcegttalloc.sym \
	-Wl,--gc-sections -Wl,-z,defs -Wl,-z,nodelete
libforcegttalloc_la_LIBADD = libcommon.la $(PRELOAD_INIH_LIBS) $(LAZY_BINDING)
EXTRA_libforcegttalloc_la_DEPENDENCIES = lib/libforcegttalloc.sym
EXTRA_DIST += lib/libforcegttalloc.sym

bin_PROGRAMS = rocm-gtt
rocm_gtt_SOURCES = \
	tools/cli.c tools/cli.h \
	tools/commands.h \
	tools/launch.c tools/launch.h \
	tools/main.c \
	tools/run.c
rocm_gtt_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tools
rocm_gtt_LDADD = libcommon.la $(INIH_LIBS) $(DRM_LIBS) $(JSON_LIBS) $(KMOD_LIBS)

EXTRA_DIST += etc/rocm-gtt.conf

include tests/tests.am
include packaging.am
include tools/diagnosis.am
include tools/selftest.am
include lib/target.am
include python/python.am
