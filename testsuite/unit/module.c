#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "symbols/debuginfo.h"
#include "unit.h"
#include "workshop.h"

#define SHAPES " -O1 -D_GNU_SOURCE -o prog $S/shapes.c "
#define NO_SECTIONS                                                                                          \
	"; head -c 8 /dev/zero | dd of=prog bs=1 seek=40 conv=notrunc; head -c 4 /dev/zero | dd of=prog "    \
	"bs=1 seek=60 conv=notrunc"

static const char *const dynamic_builds[] = {
	"gcc" SHAPES,
	"gcc -fno-pie -no-pie -Wl,--hash-style=sysv" SHAPES,
	"gcc -fno-plt -Wl,-z,pack-relative-relocs" SHAPES,
	"clang -fuse-ld=lld" SHAPES,
	"gcc -fuse-ld=mold" SHAPES,
	"musl-gcc" SHAPES,
};

static const struct import *find_import(struct module *module, const char *name)
{
	size_t count;
	const struct import *imports = module_imports(module, &count);

	for (size_t i = 0; i < count; i++)
		if (g_strcmp0(imports[i].name, name) == 0)
			return &imports[i];
	return NULL;
}

static bool is_entry(struct module *module, const char *name)
{
	const struct symbol *symbol = workshop_symbol(module, name);

	return symbol && !(symbol->flags & SYMBOL_NOT_ENTRY);
}

static bool is_target(struct module *module, address_t address)
{
	size_t count;
	const address_t *targets = module_indirect_targets(module, &count);

	for (size_t i = 0; i < count; i++)
		if (targets[i] == address)
			return true;
	return false;
}

static void check_entries(struct module *module)
{
	static const char *const entries[] = { "main", "helper", "area", "outer", "untyped", "no_frame" };
	static const char *const others[] = { "_start",	       "plain_label", "typed_label", "jumped_to",
					      "table_in_code", "in_data",     "copied",	     "strlen$plt" };

	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
		ck_assert_msg(is_entry(module, entries[i]), "%s is not an entry", entries[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		ck_assert_msg(!is_entry(module, others[i]), "%s is an entry", others[i]);
	ck_assert(workshop_symbol(module, "frame_dummy")->flags & SYMBOL_STARTUP);
	ck_assert_uint_eq(workshop_symbol(module, "untyped")->size, 2);
}

static void check_addresses(struct module *module)
{
	address_t no_frame = workshop_address("prog", "no_frame"), outer = workshop_address("prog", "outer");
	struct range range;

	ck_assert_str_eq(module_symbol_at(module, workshop_address("prog", "__area") + 1)->name, "area");
	ck_assert_str_eq(module_symbol_at(module, outer + 3)->name, "outer");
	ck_assert_ptr_null(module_symbol_at(module, no_frame + 3));
	ck_assert(module_function_range(module, outer + 2, &range));
	ck_assert(range.start == outer && range.end == outer + 4);
	ck_assert(module_function_range(module, no_frame + 1, &range));
	ck_assert(range.start == no_frame && range.end == no_frame + 3);
	ck_assert(!module_function_range(module, no_frame + 3, &range));
	ck_assert_ptr_null(module_code_at(module, workshop_address("prog", "copied")));
	ck_assert_ptr_nonnull(module_code_at(module, workshop_address("prog", "copied") + 4));
}

static void check_dynamic(const char *command)
{
	g_autoptr(Module) module = workshop_build(command);

	ck_assert_str_eq(module_name(module), "prog");
	ck_assert(!module_is_static(module));
	check_entries(module);
	check_addresses(module);
	ck_assert_uint_eq(module_lookup(module, "helper")->address, workshop_address("prog", "helper"));
	ck_assert_ptr_null(module_lookup(module, "strlen"));
	ck_assert_int_eq(find_import(module, "getpid")->kind,
			 strstr(command, "no-plt") ? IMPORT_POINTER : IMPORT_JUMP_SLOT);
	ck_assert_ptr_nonnull(find_import(module, "puts"));
	ck_assert_ptr_null(find_import(module, "environ"));
	ck_assert_ptr_null(find_import(module, "__gmon_start__"));
}

START_TEST(reads_every_linkers_output)
{
	for (size_t i = 0; i < G_N_ELEMENTS(dynamic_builds); i++)
		check_dynamic(dynamic_builds[i]);
}
END_TEST

static void check_static(const char *command)
{
	g_autoptr(Module) module = workshop_build(command);
	const struct import *import = find_import(module, "strlen");

	ck_assert(module_is_static(module));
	check_entries(module);
	ck_assert_int_eq(import->kind, IMPORT_IRELATIVE);
	ck_assert_uint_eq(import->resolver, workshop_address("prog", "strlen"));
	ck_assert(module_lookup(module, "strlen")->flags & SYMBOL_IFUNC);
}

START_TEST(sees_a_wish_for_the_bounds_of_the_code)
{
	static const char *const linkers[] = { "bfd", "lld", "mold" };

	for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
		g_autofree char *command = g_strconcat("gcc -fuse-ld=", linkers[i], SHAPES, NULL);
		g_autoptr(Module) module = workshop_build(command);

		ck_assert_msg(!module_names_its_bounds(module), "%s", linkers[i]);
	}
	g_autoptr(Module) asking = workshop_build("gcc -Wl,--undefined=etext" SHAPES);

	ck_assert(module_names_its_bounds(asking));
}
END_TEST

START_TEST(names_a_static_programs_ifunc_slots)
{
	check_static("gcc -static" SHAPES);
	check_static("gcc -static-pie" SHAPES);
}
END_TEST

START_TEST(needs_no_section_headers)
{
	g_autoptr(Module) module = workshop_build("gcc -rdynamic" SHAPES "; cp prog whole" NO_SECTIONS);
	address_t helper = workshop_address("whole", "helper");
	struct range range;

	ck_assert_uint_eq(module_lookup(module, "main")->address, workshop_address("whole", "main"));
	ck_assert_ptr_nonnull(find_import(module, "getpid"));
	ck_assert(module_function_range(module, helper + 1, &range) && range.start == helper);
	ck_assert(!is_entry(module, "in_data") && !is_entry(module, "plain_label"));
}
END_TEST

START_TEST(looks_up_each_export_alone)
{
	workshop_enter();

	g_autofree char *path = g_strchomp(workshop_ask("gcc -print-file-name=libc.so.6"));
	g_autoptr(Module) whole = workshop_open(path);
	g_autoptr(Module) fresh = workshop_open(path);
	size_t count, checked = 0;
	const struct symbol *symbols = module_symbols(whole, &count);

	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if ((symbol->flags & (SYMBOL_EXPORTED | SYMBOL_OLD_VERSION)) != SYMBOL_EXPORTED)
			continue;
		const struct symbol *found = module_lookup(fresh, symbol->name);

		ck_assert_msg(found && found->address == symbol->address && found->size == symbol->size &&
				      !((found->flags ^ symbol->flags) & (SYMBOL_IFUNC | SYMBOL_NOT_ENTRY)),
			      "%s", symbol->name);
		checked++;
	}
	ck_assert_uint_gt(checked, 1000);
}
END_TEST

START_TEST(knows_the_c_library)
{
	workshop_enter();

	g_autofree char *path = g_strchomp(workshop_ask("gcc -print-file-name=libc.so.6"));
	g_autoptr(Module) libc = workshop_open(path);
	const struct symbol *current = module_lookup(libc, "memcpy");

	ck_assert_str_eq(module_name(libc), "libc.so.6");
	ck_assert((current->flags & SYMBOL_IFUNC) && !(current->flags & SYMBOL_OLD_VERSION));
	ck_assert_ptr_null(module_lookup(libc, "_int_malloc"));
	ck_assert_str_eq(module_symbol_at(libc, module_lookup(libc, "cfree")->address)->name, "free");
	ck_assert_str_eq(module_symbol_at(libc, module_lookup(libc, "index")->address)->name, "strchr");
	ck_assert(is_entry(libc, "_int_malloc"));
	ck_assert(workshop_symbol(libc, "__restore_rt")->flags & SYMBOL_NOT_ENTRY);
}
END_TEST

static void check_sparse_settling(const char *path)
{
	g_autoptr(Module) whole = workshop_open(path);
	g_autoptr(Module) sparse = workshop_open(path);
	size_t count;
	const struct symbol *symbols = module_symbols(whole, &count);

	ck_assert_uint_gt(count, 1000);
	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		address_t end = symbol->address + symbol->size;
		const address_t asked[] = { symbol->address - 1, symbol->address, end - 1, end };

		for (size_t i = 0; i < G_N_ELEMENTS(asked); i++) {
			const struct symbol *expected = module_symbol_at(whole, asked[i]);
			const struct symbol *found = module_symbol_at(sparse, asked[i]);

			if (expected
				    ? !found || strcmp(found->name, expected->name) != 0 ||
					      found->size != expected->size || found->flags != expected->flags
				    : found != NULL)
				ck_abort_msg("they differ near %s", symbol->name);
		}
	}
}

/* Without its build ID and its link, no debug file can be found for the copy. */
START_TEST(settles_a_few_exports_as_it_would_all)
{
	workshop_enter();
	g_free(workshop_ask(
		"objcopy -S -R .note.gnu.build-id -R .gnu_debuglink $(gcc -print-file-name=libc.so.6) bare"));
	check_sparse_settling("bare");
}
END_TEST

/* Only some of its functions are in both tables. */
START_TEST(settles_a_few_debug_symbols_as_it_would_all)
{
	workshop_enter();
	g_free(workshop_ask("gcc -O1 -D_GNU_SOURCE -static-pie -Wl,-u,glob,--export-dynamic-symbol='str*' -o "
			    "prog $S/shapes.c; "
			    "objcopy --only-keep-debug prog prog.debug; strip prog; objcopy "
			    "--add-gnu-debuglink=prog.debug prog"));
	check_sparse_settling("prog");
}
END_TEST

START_TEST(finds_the_bias_of_a_mapping)
{
	g_autoptr(Module) module = workshop_build("clang -fuse-ld=lld" SHAPES);
	g_autofree char *row = workshop_ask("readelf -lW prog | awk '/LOAD.* E /{print $2, $3}'");
	char *rest;
	uint64_t offset = strtoull(row, &rest, 16) & ~0xfffULL,
		 address = strtoull(rest, NULL, 16) & ~0xfffULL;
	struct range mapping = { 0x7000000 + address, 0x7001000 + address };
	address_t bias;

	ck_assert_uint_ne(offset, address);
	ck_assert(module_bias(module, mapping, offset, &bias));
	ck_assert_uint_eq(bias, 0x7000000);
	ck_assert(!module_bias(module, mapping, offset + 0x100000, &bias));
}
END_TEST

static void check_targets(const char *packing)
{
	g_autofree char *command =
		g_strdup_printf("g++ -O0 -fPIC -S $S/targets.cc; g++ -shared -Wa,-L -Wl,--discard-none %s -o "
				"all targets.s; strip -o prog all",
				packing);
	g_autoptr(Module) module = workshop_build(command);
	/* In the table of call sites, the compiler's third number is the pad's offset. */
	g_autofree char *pad = g_strchomp(
		workshop_ask("grep -A3 '^.LLSDACSB' targets.s | tail -1 | grep -o '[.]L[0-9][0-9]*'"));
	address_t second = workshop_address("all", "second_label");

	ck_assert(is_target(module, workshop_address("all", pad)));
	ck_assert(is_target(module, workshop_address("all", "guarded")));
	ck_assert(is_target(module, second));
	ck_assert(!is_target(module, second + 1));
}

START_TEST(finds_landing_pads_and_stored_labels)
{
	check_targets("");
	check_targets("-Wl,-z,pack-relative-relocs");
}
END_TEST

static void check_go(const char *mode)
{
	g_autofree char *command =
		g_strdup_printf("go build -buildmode=%s -o whole $S/deferring.go; strip -o prog whole", mode);
	g_autoptr(Module) module = workshop_build(command);
	g_autofree char *call =
		workshop_ask("objdump -d --disassemble=main.cold whole | grep -m1 'call.*deferreturn'");
	struct goroutine_home home;

	ck_assert(is_entry(module, "main.cold"));
	ck_assert_uint_eq(module_lookup(module, "main.cold")->address,
			  workshop_address("whole", "main.cold"));
	ck_assert(workshop_symbol(module, "runtime.goexit")->flags & SYMBOL_NOT_ENTRY);
	ck_assert(workshop_symbol(module, "runtime.morestack")->flags & SYMBOL_NOT_ENTRY);
	ck_assert(workshop_symbol(module, "runtime.newproc.abi0")->flags & SYMBOL_STARTUP);
	ck_assert_uint_eq(workshop_symbol(module, "runtime.newproc.abi0")->address,
			  workshop_address("whole", "runtime.newproc.abi0"));
	ck_assert(is_target(module, strtoull(call, NULL, 16)));
	ck_assert(module_goroutine_home(module, &home));
	ck_assert(module_machine(module) == EM_AARCH64 ? home.number == 28 : home.offset == -8);
}

START_TEST(reads_stripped_go)
{
	check_go("exe");
	check_go("pie");
}
END_TEST

START_TEST(finds_the_goroutine_among_c_variables)
{
	static const char *const modes[] = { "exe", "pie" };

	workshop_enter();
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		g_free(workshop_ask("go build -buildmode=%s -o whole $S/with_c.go; strip -o prog whole",
				    modes[i]));

		g_autoptr(Module) whole = workshop_open("whole"), stripped = workshop_open("prog");
		struct goroutine_home by_symbol, by_code;

		ck_assert(module_goroutine_home(whole, &by_symbol) &&
			  module_goroutine_home(stripped, &by_code));
		ck_assert(by_symbol.number || by_symbol.offset < -8);
		ck_assert_int_eq(by_symbol.offset, by_code.offset);
		ck_assert_uint_eq(module_lookup(stripped, "main.main")->address,
				  workshop_address("whole", "main.main"));
	}
}
END_TEST

START_TEST(lists_a_plugins_untyped_symbols)
{
	g_autoptr(Module) module = workshop_build(
		"echo 'extern int data; int call(int), jump(int); int f() { return jump(call(data)); }' |"
		"gcc -O2 -fno-plt -fPIC -shared -o prog -x c -");

	ck_assert_int_eq(find_import(module, "call")->kind, IMPORT_UNTYPED);
	ck_assert_int_eq(find_import(module, "jump")->kind, IMPORT_UNTYPED);
	ck_assert_int_eq(find_import(module, "data")->kind, IMPORT_UNTYPED);
}
END_TEST

START_TEST(refuses_what_cannot_run)
{
	static const char *const cases[][2] = {
		{ "echo hello > prog", "not an ELF file" },
		{ "touch prog", "not an ELF file" },
		{ "mkdir prog", "not an ELF file" },
		{ "mkfifo prog", "not an ELF file" },
		{ "true", "No such file" },
		{ "gcc -c" SHAPES, "object or core file" },
		{ "gcc" SHAPES "; truncate -s 5000 prog", "damaged" },
	};
	g_autoptr(GError) error = NULL;

	workshop_enter();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++, g_clear_error(&error)) {
		g_free(workshop_ask("rm -rf prog; %s", cases[i][0]));
		ck_assert_ptr_null(module_open_path("prog", &error));
		ck_assert_int_eq(error->code, ERROR_FAILED);
		ck_assert_msg(strstr(error->message, cases[i][1]), "%s", error->message);
	}
}
END_TEST

/* Whatever a module says must lie in its code. */
static void ask_everything(struct module *module)
{
	size_t count;
	const struct symbol *symbols = module_symbols(module, &count);
	struct source_line line;
	struct range range;
	Dwarf_Die die;
	bool sound = true;

	for (size_t i = 0; i < count; i++) {
		sound &= (symbols[i].flags & SYMBOL_NOT_ENTRY) || module_code_at(module, symbols[i].address);
		if (module_function_range(module, symbols[i].address, &range))
			sound &= range_contains(range, symbols[i].address) &&
				 module_code_at(module, range.end - 1);
		module_lookup(module, symbols[i].name);
		module_source_line(module, symbols[i].address, &line);
		debuginfo_function_at(module, symbols[i].address, &die);
	}
	module_imports(module, &count);

	const address_t *targets = module_indirect_targets(module, &count);

	for (size_t i = 0; i < count; i++)
		sound &= module_code_at(module, targets[i]) != NULL;
	ck_assert(sound);
}

START_TEST(survives_damage)
{
	enum { ROUNDS = 1500, CHANGES = 12 };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree char *whole = NULL;
	size_t size, opened = 0;

	workshop_enter();
	g_free(workshop_ask("g++ -g -shared -fPIC -Wl,-z,noseparate-code,-z,norelro,-z,pack-relative-relocs "
			    "-o whole $S/targets.cc"));
	ck_assert(g_file_get_contents("whole", &whole, &size, NULL));
	for (int round = 0; round < ROUNDS; round++) {
		g_autofree char *bytes = g_memdup2(whole, size);

		for (int i = 0; i < CHANGES; i++)
			bytes[g_rand_int_range(random, 0, (int)size)] =
				(char)(i % 2 ? g_rand_int(random) : 0xff);
		unlink("prog");
		ck_assert(g_file_set_contents_full("prog", bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE,
						   0600, NULL));

		g_autoptr(Module) module = module_open_path("prog", NULL);

		if (module)
			ask_everything(module);
		opened += module != NULL;
	}
	ck_assert_uint_gt(opened, ROUNDS / 2);
}
END_TEST

UNIT_SUITE("module", reads_every_linkers_output, names_a_static_programs_ifunc_slots,
	   sees_a_wish_for_the_bounds_of_the_code, looks_up_each_export_alone, needs_no_section_headers,
	   knows_the_c_library, settles_a_few_exports_as_it_would_all,
	   settles_a_few_debug_symbols_as_it_would_all, finds_the_bias_of_a_mapping,
	   finds_landing_pads_and_stored_labels, reads_stripped_go, finds_the_goroutine_among_c_variables,
	   lists_a_plugins_untyped_symbols, refuses_what_cannot_run, survives_damage)
