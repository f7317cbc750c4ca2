/* The name by which ps, pidof, pkill and killall know the calling process. */
#pragma once

/*
 * For the start of main(). Returns a copy of the arguments, to be used in their place, since a new name
 * overwrites the originals.
 */
char **process_name_init(int argc, char **argv);

/* Sets the command name and the command line. The line is cut to the length of the original one. */
void process_name_set(const char *name);

/*
 * Keeps /proc/PID/exe from giving the old name away, since procps's pidof matches that link too. The process
 * must have one thread. It dumps no core afterwards.
 */
void process_name_begin_hiding(void);

/*
 * Root's last step. Only the main thread may call it: it sets the program break to what it has just read, and
 * that thread's malloc moves the break.
 */
void process_name_finish_hiding(const char *name);
