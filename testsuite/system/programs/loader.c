/* Loads plug-ins. The arguments are the paths of the red one and the tan one. */
#include <dlfcn.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "scenario.h"

static void use(void *plugin, const char *entry, int calls)
{
	REQUIRE(plugin);
	long (*function)(long) = dlsym(plugin, entry);

	REPEAT(calls)
		REQUIRE(function(turn) == turn + 1);
}

static void use_and_close(void *plugin, const char *entry, int calls)
{
	use(plugin, entry, calls);
	REQUIRE(dlclose(plugin) == 0);
}

SCENARIO(take_turns)
{
	REPEAT(4) {
		use_and_close(dlopen(arguments[0], RTLD_NOW), "plugin_red", 3);
		REQUIRE(!dlopen("./no-such-plugin.so", RTLD_NOW));
		use_and_close(dlopen(arguments[1], RTLD_LAZY), "plugin_tan", 5);
	}
}

SCENARIO(namespaces)
{
	void *usual = dlopen(arguments[0], RTLD_NOW);

	REPEAT(2)
		use_and_close(dlmopen(LM_ID_NEWLM, arguments[0], RTLD_NOW), "plugin_red", 3);
	use_and_close(usual, "plugin_red", 3);
}

/* The file has no name by the time it is loaded. */
SCENARIO(from_memory)
{
	int copy = memfd_create("plugin", 0);
	char path[32];

	REQUIRE(sendfile(copy, open(arguments[0], O_RDONLY), NULL, 1 << 20) > 0);
	sprintf(path, "/proc/self/fd/%d", copy);
	use_and_close(dlopen(path, RTLD_NOW), "plugin_red", 3);
}

static void *churn(void *tan)
{
	REPEAT(20)
		use_and_close(dlopen(arguments[!!tan], RTLD_NOW), tan ? "plugin_tan" : "plugin_red", 10);
	return NULL;
}

SCENARIO(in_threads)
{
	pthread_t threads[] = { thread_start(churn, NULL), thread_start(churn, "tan"),
				thread_start(churn, NULL) };

	REPEAT(3)
		thread_join(threads[turn]);
}

static void *call_in_child(void *entry)
{
	pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (child == 0)
		_exit(((long (*)(long))entry)(1) != 2);
	REQUIRE(child_status(child) == 0);
	return NULL;
}

/* Once a fork has made its copy, it waits until the userfaultfd's event is read. */
SCENARIO(unloads_during_a_fork)
{
	int faults = syscall(SYS_userfaultfd, O_NONBLOCK);
	void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register watch = { { (long)page, getpagesize() }, UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg event;

	if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API, UFFD_FEATURE_EVENT_FORK }) < 0) {
		puts("forbidden");
		return;
	}
	REQUIRE(ioctl(faults, UFFDIO_REGISTER, &watch) == 0);
	void *plugin = dlopen(arguments[0], RTLD_NOW);
	pthread_t forker = thread_start(call_in_child, dlsym(plugin, "plugin_red"));

	REQUIRE(poll(&(struct pollfd){ faults, POLLIN }, 1, -1) == 1 && dlclose(plugin) == 0);
	REQUIRE(read(faults, &event, sizeof event) == sizeof event);
	thread_join(forker);
}
