# One non-recursive build. Each folder lists its own files in a Makemodule.am.

arch_dir = $(srcdir)/sysdeps/linux-gnu/$(host_cpu)

AM_CPPFLAGS = -include config.h -I$(srcdir)/src -I$(srcdir)/sysdeps -I$(arch_dir) \
	$(patsubst -I%,-isystem %,$(DEPS_CFLAGS) $(CAPSTONE_CFLAGS))
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-unused-parameter $(WERROR)
AUTOMAKE_OPTIONS = -Wno-portability
LDADD = libtracer.a $(DEPS_LIBS)

bin_PROGRAMS = tracer
tracer_SOURCES = src/cli/main.c
tracer_LDADD = libtracer.a $(COMMAND_LIBS)

# Everything but main(), so that the unit tests link the same code.
noinst_LIBRARIES = libtracer.a
libtracer_a_SOURCES =

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
EXTRA_PROGRAMS =
check_PROGRAMS =
TESTS =

include src/base/Makemodule.am
include src/symbols/Makemodule.am
include src/values/Makemodule.am
include src/trace/Makemodule.am
include src/agent/Makemodule.am
include src/supervisor/Makemodule.am
include src/views/Makemodule.am
include src/views/export/Makemodule.am
include src/views/tui/Makemodule.am
include src/cli/Makemodule.am
include sysdeps/linux-gnu/Makemodule.am
include sysdeps/linux-gnu/x86_64/Makemodule.am
include sysdeps/linux-gnu/i386/Makemodule.am
include sysdeps/linux-gnu/aarch64/Makemodule.am
include etc/Makemodule.am
include packaging/Makemodule.am
include testsuite/Makemodule.am
