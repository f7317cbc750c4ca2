/* The shared undo log, and the undoing of what it lists, tried on this process's own memory. */
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "supervisor/objects/restore.h"
#include "unit.h"

enum { AT = 100 };

/* A page of dots, which is in the log. */
struct patient {
	struct undo_log *log;
	struct undo_space *space;
	struct undo_page *page;
	struct memory memory;
	uint8_t *bytes;
};

static struct patient patient_open(void)
{
	struct patient patient = { .log = undo_log_new() };

	patient.bytes = mmap(NULL, MEMORY_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(patient.bytes, '.', MEMORY_PAGE);
	ck_assert(memory_open(&patient.memory, getpid()));
	patient.space = undo_add_space(patient.log);
	patient.page = undo_add_page(undo_code_of(patient.space), (address_t)patient.bytes, NULL, 0);
	return patient;
}

static void patient_close(struct patient *patient)
{
	memory_close(&patient->memory);
	munmap(patient->bytes, MEMORY_PAGE);
	undo_log_free(patient->log);
}

static void set_state(struct patient *patient, const char *written, const char *current, const char *memory)
{
	struct undo_edit edits[64];
	uint32_t count = 0;

	for (size_t i = 0; memory[i]; i++) {
		bool is_kept = written[i] == current[i];

		if (written[i] != '.')
			edits[count++] = (struct undo_edit){ AT + i, '.', written[i],
							     EDIT_WRITTEN | (is_kept ? EDIT_CURRENT : 0) };
		if (current[i] != '.' && !is_kept)
			edits[count++] = (struct undo_edit){ AT + i, '.', current[i], EDIT_CURRENT };
	}
	undo_remove(patient->page);
	patient->page = undo_add_page(undo_code_of(patient->space), (address_t)patient->bytes, edits, count);
	memcpy(patient->bytes + AT, memory, strlen(memory));
}

START_TEST(only_our_own_bytes_are_put_back)
{
	static const struct {
		const char *written, *current, *memory, *expected;
	} cases[] = {
		{ "T...........Jabc", "T...........Jabc", "T...........Jabc", "................" },
		{ "T....", "Jabc.", "T....", "....." },	    /* before a flush */
		{ "T....", "Jabc.", "Jabc.", "....." },	    /* after it */
		{ "T...T", ".....", "T...T", "....." },	    /* before the flush of a detach */
		{ "T...T", "T...T", "T.x.T", "..x.." },	    /* the program has written between our bytes */
		{ "Jabc.T", "Jabc.T", "Jxyz.T", "Jxyz.." }, /* and its own jump over ours */
		{ "TJabc", "TJabc", ".Jabc", "....." },	    /* the trap has been taken out already */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct patient patient = patient_open();

		set_state(&patient, cases[i].written, cases[i].current, cases[i].memory);
		ck_assert(restore_code(patient.space, &patient.memory).has_found);
		ck_assert_mem_eq(patient.bytes + AT, cases[i].expected, strlen(cases[i].expected));
		ck_assert(!restore_code(patient.space, &patient.memory).has_found);
		patient_close(&patient);
	}
}

START_TEST(a_child_loses_what_its_parent_has_lost_already)
{
	static const char *const cases[][2] = {
		{ "T...T", "....." },
		{ "Jab.T", "....." },
		{ "Jxy.T", "Jxy.T" },
		{ ".....", "....." },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct patient patient = patient_open();

		set_state(&patient, "T...T", "Jab.T", cases[i][0]);
		for (uint32_t j = 0; j < patient.page->count; j++)
			patient.page->edits[j].state = 0;
		ck_assert_int_eq(restore_stale_copy(patient.space, &patient.memory),
				 strcmp(cases[i][0], cases[i][1]) != 0);
		ck_assert_mem_eq(patient.bytes + AT, cases[i][1], strlen(cases[i][1]));
		patient_close(&patient);
	}
}

START_TEST(jumps_stay_while_threads_run)
{
	struct patient patient = patient_open();
	address_t start = (address_t)patient.bytes + AT;
	struct patch_window window = { { start + 1, start + 5 },
				       { .room = { start + 1, start + 3 }, .relay = start + 3 } };

	undo_add_patch(undo_code_of(patient.space), &window, 1);
	set_state(&patient, "TJTJaT", "TJTJaT", "TJTJaT");
	ck_assert(!restore_traps(patient.space, &patient.memory, HOT_PAGES).has_found);
	undo_code_of(patient.space)->hot_pages[undo_hot_index(start)] = true;
	ck_assert(restore_traps(patient.space, &patient.memory, HOT_PAGES).has_found);
	ck_assert_mem_eq(patient.bytes + AT, ".JTJa.", 6);
	ck_assert_uint_eq(restore_way_out(patient.space, &patient.memory, 0, start + 3), start + 1);
	ck_assert_uint_eq(restore_way_out(patient.space, &patient.memory, 0, start + 5), 0);
	patient_close(&patient);
}

enum { PAGES = 600, EDITS = 2000 };

/* Adds pages, each filled with its number, and removes the odd ones. */
static void fill_log(struct undo_log *log)
{
	struct undo_space *space = undo_add_space(log);
	struct undo_page *pages[PAGES];
	struct undo_edit edits[EDITS];

	for (unsigned i = 0; i < PAGES; i++)
		pages[i] =
			undo_add_page(undo_code_of(space), i, memset(edits, (uint8_t)i, sizeof edits), EDITS);
	for (unsigned i = 1; i < PAGES; i += 2)
		undo_remove(pages[i]);
	undo_remove_space(undo_add_space(log));
}

START_TEST(a_parent_reads_what_its_killed_child_has_logged)
{
	struct undo_log *log = undo_log_new();
	unsigned expected = PAGES;
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 });
		fill_log(log);
		raise(SIGKILL);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, SIGKILL);
	ck_assert(undo_log_map_all(log));
	UNDO_FOR_EACH_IN_CODE (undo_page, page, undo_first_space(log), pages) {
		expected -= 2;
		ck_assert_uint_eq(page->address, expected);
		ck_assert_uint_eq(page->edits[EDITS - 1].value, (uint8_t)expected);
	}
	ck_assert_uint_eq(expected, 0);
	undo_log_free(log);
}

START_TEST(a_removed_record_is_used_again)
{
	struct patient patient = patient_open();

	undo_remove(patient.page);
	ck_assert_ptr_eq(undo_add_page(undo_code_of(patient.space), 0, NULL, 0), patient.page);
	undo_remove_space(patient.space);
	ck_assert_ptr_null(undo_first_space(patient.log));
	patient_close(&patient);
}

UNIT_SUITE("restore", only_our_own_bytes_are_put_back, a_child_loses_what_its_parent_has_lost_already,
	   jumps_stay_while_threads_run, a_parent_reads_what_its_killed_child_has_logged,
	   a_removed_record_is_used_again)
