AC_PREREQ([2.69])
AC_INIT([tracer], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects serial-tests tar-ustar -Wall])
AM_SILENT_RULES([yes])

AS_CASE([$host], [x86_64-*-linux*|aarch64-*-linux*], [],
	[AC_MSG_ERROR([tracer runs on x86-64 and AArch64 Linux, not on $host])])
AM_CONDITIONAL([HOST_X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([HOST_AARCH64], [test "$host_cpu" = aarch64])

AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
dnl Link-time optimisation, which some distributions turn on, loses the symbols of the files that .incbin takes in.
AS_CASE([$CFLAGS], [*-flto*], [CFLAGS="$CFLAGS -fno-lto"])
AM_PROG_AS
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([OBJCOPY], [objcopy])

modules="glib-2.0 >= 2.68 libelf libdw >= 0.178 libzstd zlib"
PKG_CHECK_MODULES([DEPS], [$modules])
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_68], [What GLib has deprecated since this version is still in use.])
dnl The command loads capstone when it needs it. Only the static build and the unit tests link to it.
PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4])
dnl Fedora has the header in /usr/include itself.
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [have_demangle=yes; break], [have_demangle=no])
AS_IF([test "$have_demangle" = no], [AC_MSG_ERROR([libiberty's headers are missing (Debian: libiberty-dev)])])
AC_SEARCH_LIBS([cplus_demangle], [iberty], [], [AC_MSG_ERROR([libiberty is missing (Debian: libiberty-dev)])])
AC_SEARCH_LIBS([log2], [m])

AC_ARG_WITH([ncurses], [AS_HELP_STRING([--without-ncurses], [leave out the tui command])], [], [with_ncurses=check])
AS_IF([test "$with_ncurses" != no], [PKG_CHECK_MODULES([NCURSES], [ncursesw], [with_ncurses=yes], [
	AS_IF([test "$with_ncurses" = yes], [AC_MSG_ERROR([ncursesw is missing (Debian: libncurses-dev)])])
	AC_MSG_WARN([ncursesw is missing (Debian: libncurses-dev), so there will be no tui command])])])
AM_CONDITIONAL([HAVE_NCURSES], [test "$with_ncurses" = yes])

AS_IF([test "$with_ncurses" = yes], [modules="$modules ncursesw"])
AC_SUBST([STATIC_LIBS], [$($PKG_CONFIG --static --libs "$modules capstone")])

dnl Loading ten shared libraries takes a millisecond, which is a fifth of a short trace. The C library's parts stay shared.
AC_ARG_ENABLE([static-libraries],
	[AS_HELP_STRING([--disable-static-libraries], [link to shared libraries even where there are static ones])])
COMMAND_LIBS="$DEPS_LIBS $NCURSES_LIBS"
AS_IF([test "$enable_static_libraries" != no], [
	AC_MSG_CHECKING([for static libraries])
	other_libs=$LIBS
	archives=$($PKG_CONFIG --static --libs "$modules" | tr ' ' '\n' | grep -Evx -- '-l(m|dl|rt|pthread)' | xargs)
	archives="-Wl,--gc-sections,-Bstatic,--start-group $archives -Wl,--end-group,-Bdynamic -lm -ldl"
	LIBS="$archives $LIBS"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([char g_regex_new(void), dwfl_linux_proc_report(void), ZSTD_compress(void);],
		[return g_regex_new() + dwfl_linux_proc_report() + ZSTD_compress();])],
		[COMMAND_LIBS=$archives; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
	LIBS=$other_libs])
AC_SUBST([COMMAND_LIBS])

PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
