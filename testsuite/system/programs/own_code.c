/* A program that protects, moves, hooks and copies its own code. `own_code steps STEP...` takes those steps.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "scenario.h"

enum { AREA = 64 << 10, CALLS = 300, CODE = PROT_READ | PROT_EXEC, DATA = PROT_READ | PROT_WRITE };

/* It has an area to itself, so that the code which moves it stays in place. */
long work(long n);
__asm__(".pushsection own_area, \"ax\"\n.balign 65536\n.globl work\n.type work, "
	"@function\nwork:\n.cfi_startproc\n"
#ifdef __i386__
	"mov 4(%esp), %eax; add $1000, %eax; sub $999, %eax; xor $0x1234, %eax; xor $0x1234, %eax; ret"
#else
	BY_PROCESSOR(
		"mov %rdi, %rax; add $1000, %rax; sub $999, %rax; xor $0x1234, %rax; xor $0x1234, %rax; ret",
		"add x0, x0, 1000; sub x0, x0, 999; eor x0, x0, 0xff; eor x0, x0, 0xff; ret")
#endif
	"\n.cfi_endproc\n.size work, . - work\n.balign 65536\n.popsection");

#define STEP SCENARIO

static const char return_7[] = BY_PROCESSOR("\xb8\x07\0\0\0\xc3", "\xe0\0\x80\xd2\xc0\x03\x5f\xd6");
static char saved[sizeof return_7 - 1];

static void call_often(long (*function)(long))
{
	REPEAT(CALLS)
		REQUIRE(function(turn) == turn + 1);
}

static void protect(void *start, int protection)
{
	__builtin___clear_cache(start, (char *)start + 64);
	REQUIRE(mprotect(start, AREA, protection) == 0);
}

static void *map(void *start, int protection, int flags, int descriptor)
{
	void *area = mmap(start, AREA, protection, flags | (start ? MAP_FIXED : 0), descriptor, 0);

	REQUIRE(area != MAP_FAILED);
	return area;
}

static void *copy_of_work(void)
{
	return memcpy(map(NULL, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1), work, AREA);
}

STEP(call)
{
	call_often(work);
}

STEP(wait_for_a_line)
{
	puts("ready");
	REQUIRE(getchar() == '\n');
}

STEP(make_read_only)
{
	protect(work, PROT_READ);
	protect(work, CODE);
}

STEP(make_inaccessible)
{
	protect(work, PROT_NONE);
	REQUIRE(mprotect(work, AREA, CODE) == 0);
}

STEP(fail_to_protect)
{
	REQUIRE(mprotect((char *)work + 1, 1, PROT_NONE) < 0);
}

STEP(make_writable)
{
	protect(work, CODE | DATA);
}

#define ALONE __attribute__((section("caller_area"), aligned(AREA), noinline))

void expose_caller(void);

ALONE void exposed_caller(void)
{
	expose_caller();
	__asm__ volatile(""); /* so that it is no tail call */
}

ALONE void end_of_exposed_caller(void)
{
}

__attribute__((noinline)) void expose_caller(void)
{
	REQUIRE(mprotect(exposed_caller, 1, CODE | DATA) == 0);
}

STEP(return_into_writable_code)
{
	exposed_caller();
	__asm__ volatile("");
}

STEP(make_code)
{
	protect(work, CODE);
}

STEP(move_and_leave_writable)
{
	void *copy = copy_of_work();

	memcpy(map(work, CODE | DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1), copy, AREA);
	__builtin___clear_cache((char *)work, (char *)work + 64);
}

STEP(move_by_mmap)
{
	move_and_leave_writable();
	protect(work, CODE);
}

STEP(move_by_munmap)
{
	void *copy = copy_of_work();

	REQUIRE(munmap(work, AREA) == 0);
	protect(memcpy(map(work, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1), copy, AREA), CODE);
}

STEP(move_by_mremap)
{
	void *copy = copy_of_work();

	protect(copy, CODE);
	REQUIRE(mremap(copy, AREA, AREA, MREMAP_MAYMOVE | MREMAP_FIXED, work) == work);
}

STEP(move_away_and_back)
{
	void *away = map(NULL, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	REQUIRE(mremap(work, AREA, AREA, MREMAP_MAYMOVE | MREMAP_FIXED, away) == away);
	REQUIRE(mremap(away, AREA, AREA, MREMAP_MAYMOVE | MREMAP_FIXED, work) == work);
}

static void move_to_file(int flags)
{
	int file = memfd_create("huge", 0);

	REQUIRE(write(file, work, AREA) == AREA);
	map(work, CODE, flags, file);
	close(file);
}

STEP(move_to_private_file)
{
	move_to_file(MAP_PRIVATE);
}

STEP(move_to_shared_file)
{
	move_to_file(MAP_SHARED);
}

STEP(move_to_shared_segment)
{
	int segment = shmget(IPC_PRIVATE, AREA, 0700);
	void *copy = shmat(segment, NULL, 0);

	REQUIRE(shmctl(segment, IPC_RMID, NULL) == 0);
	memcpy(copy, work, AREA);
	REQUIRE(shmat(segment, work, SHM_REMAP | SHM_EXEC) == work);
	protect(work, CODE);
}

static void overwrite(const char *bytes)
{
	protect(work, CODE | DATA);
	memcpy(work, bytes, sizeof saved);
	protect(work, CODE);
}

static void overwrite_through_proc(const char *bytes)
{
	int memory = open("/proc/self/mem", O_WRONLY);

	REQUIRE(pwrite64(memory, bytes, sizeof saved, (uintptr_t)work) == sizeof saved);
	close(memory);
}

STEP(hook)
{
	memcpy(saved, work, sizeof saved);
	overwrite(return_7);
}

STEP(unhook)
{
	overwrite(saved);
}

STEP(hook_through_proc)
{
	memcpy(saved, work, sizeof saved);
	overwrite_through_proc(return_7);
}

STEP(unhook_through_proc)
{
	overwrite_through_proc(saved);
}

STEP(call_hooked)
{
	REQUIRE(work(1) == 7);
}

STEP(call_a_copy)
{
	void *copy = copy_of_work();

	protect(copy, CODE);
	call_often(copy);
}

/* The parent waits, and the child takes the remaining steps. */
STEP(go_on_in_a_child)
{
	pid_t child = fork();

	if (child)
		_exit(child_status(child) != 0);
}

/* As an anti-tampering check might: what it has read of the code decides where it goes. */
STEP(crash_if_changed)
{
	static volatile char *nowhere;

	protect(work, CODE | DATA);
	if (memcmp(saved, work, sizeof saved) != 0)
		*nowhere = 0;
}

STEP(save)
{
	memcpy(saved, work, sizeof saved);
}

/* The first anonymous code, which is the tracer's. Untraced, some free addresses serve. */
static void *find_foreign_area(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	void *area = NULL;

	for (char line[512]; !area && fgets(line, sizeof line, maps);) {
		if (strstr(line, " r-xp 00000000 00:00 0") && !strchr(line, '['))
			sscanf(line, "%p", &area);
	}
	fclose(maps);
	if (!area)
		munmap(area = map(NULL, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1), AREA);
	return area;
}

/* The calls are made often, so that the agent has come to judge them. */
STEP(remap_data)
{
	REPEAT(CALLS) {
		void *area = map(NULL, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1);

		REQUIRE(mremap(area, AREA, AREA, 0) == area && madvise(area, AREA, MADV_DONTNEED) == 0);
		REQUIRE(mprotect(area, AREA, PROT_READ) == 0 && munmap(area, AREA) == 0);
	}
}

static void use_claimed(char *area)
{
	REQUIRE(area != MAP_FAILED);
	call_often(work);
	memset(area, 1, AREA);
}

STEP(claim_by_mmap)
{
	use_claimed(map(find_foreign_area(), DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1));
}

STEP(claim_if_free)
{
	use_claimed(mmap(find_foreign_area(), AREA, DATA, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
			 -1, 0));
}

STEP(claim_by_mremap)
{
	void *area = map(NULL, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	use_claimed(mremap(area, AREA, AREA, MREMAP_MAYMOVE | MREMAP_FIXED, find_foreign_area()));
}

static void claim_with_segment(int flags)
{
	int segment = shmget(IPC_PRIVATE, AREA, 0600);
	void *area = shmat(segment, find_foreign_area(), flags);

	shmctl(segment, IPC_RMID, NULL);
	use_claimed(area);
}

STEP(claim_by_shmat)
{
	claim_with_segment(SHM_REMAP);
}

STEP(claim_by_shmat_if_free)
{
	claim_with_segment(0);
}

STEP(claim_by_munmap)
{
	REQUIRE(munmap(find_foreign_area(), AREA) == 0);
}

STEP(claim_by_mprotect)
{
	REQUIRE(mprotect(find_foreign_area(), AREA, PROT_NONE) < 0);
}

STEP(claim_by_madvise)
{
	REQUIRE(madvise(find_foreign_area(), AREA, MADV_DONTNEED) < 0);
}

/* It compares a function with what the compiler has made of it, and changes nothing. */
static bool is_probed(void)
{
	extern char __executable_start[];
	uint8_t bytes[8];

	REQUIRE(pread(open(own_path, O_RDONLY), bytes, sizeof bytes, (char *)work - __executable_start) ==
		sizeof bytes);
	return memcmp(bytes, (void *)work, sizeof bytes) != 0;
}

STEP(abort_if_probed)
{
	if (is_probed())
		abort();
}

STEP(fault_if_probed)
{
	if (is_probed())
		*(volatile char *)work = 0;
}

STEP(exit_if_probed)
{
	if (is_probed())
		exit(3);
}

SCENARIO(steps)
{
	allow_tracers();
	for (char **name = arguments; *name; name++) {
		const struct scenario *step = __start_scenarios;

		while (strcmp(step->name, *name) != 0)
			REQUIRE(++step < __stop_scenarios);
		step->play();
	}
}
