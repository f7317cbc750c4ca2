/* The prototype language: what each form shows, and what is said of a bad one. */
#include <errno.h>
#include <glob.h>

#include "linux-gnu/arch.h"
#include "values/prototypes/outline.h"
#include "values/prototypes/parser.h"
#include "values_support.h"

static const char *shown(const char *prototypes, uint64_t a, uint64_t b, uint64_t c)
{
	return MOCK_ENTER(mock_new(prototypes), a, b, c);
}

START_TEST(integers_keep_their_width_and_sign)
{
	const uint64_t junk = 0xdeadbeefffffff80;

	ck_assert_str_eq(shown("void f(schar, ushort, int);", junk, junk, junk), "-128, 65408, -128");
	ck_assert_str_eq(shown("void f(unsigned char, unsigned, const long long int);", junk, junk, -1),
			 "128, 4294967168, -1");
	ck_assert_str_eq(shown("void f(size_t, int128_t);", -1, 0, 1ULL << 63),
			 "18446744073709551615, -170141183460469231731687303715884105728");
	ck_assert_str_eq(shown("void f(char, char, bool);", '\'', 0x1b, 0x100), "'\\'', '\\33', false");
	ck_assert_str_eq(shown("void f(signal, errno, signal);", 2, ENOENT, 99), "SIGINT, ENOENT, 99");
}
END_TEST

START_TEST(ltrace_lenses_work)
{
	const uint8_t bits[4] = { 0xb8 };
	const int pair[] = { 10, 11, 0, 12 };

	ck_assert_str_eq(shown("void f(hex(int), octal, bool(int));", -1, 0644, 7), "0xffffffff, 0644, true");
	ck_assert_str_eq(shown("void f(hide(int), void, addr);", 1, 2, 0), "NULL");
	ck_assert_str_eq(
		shown("void f(bitvec(uint), bitvec(array(char, 4)*), bitvec(ushort));", ~1U, AT(bits), 0),
		"~<0>, <3-5,7>, <>");
	ck_assert_str_eq(
		shown("void f(hex(array(int, arg3)*), array(int, zero), int);", AT(pair), AT(pair), 4),
		"[0xa, 0xb, 0, 0xc], [10, 11], 4");
	ck_assert_str_eq(shown("void f(string(char*), char*, string(uint));", AT("hi"), AT("hi"), 'x'),
			 "\"hi\", ['h'], 'x'");
	ck_assert_str_eq(shown("void f(string3, string[2], int);", AT("hello"), AT("hello"), 4),
			 "\"hell\", \"he\", 4");
	ck_assert_str_eq(
		shown("void f(string(array(uint, zero)*), string[8], file);", AT(L"h\xe9"), AT(""), 16),
		"L\"h\\u00e9\", \"\", 0x10");
}
END_TEST

START_TEST(a_plus_delays_the_rest)
{
	char first[8] = "old", second[8] = "old";
	struct mock *mock = mock_new("int f(+string0, string, +int);");

	ck_assert_str_eq(MOCK_ENTER(mock, AT(first), AT(second), 5), "_, \"old\", 5");
	g_strlcpy(first, "filled", sizeof(first));
	g_strlcpy(second, "new", sizeof(second));
	ck_assert_str_eq(mock_leave(mock, 4, 0), "\"fill\", \"new\", 5) = 4");
}
END_TEST

START_TEST(enums_and_flags_fall_back_to_numbers)
{
	const char *enums = "typedef e = enum(A, B=5, C, D=-1);\nvoid f(e, e, enum[uchar](X=1, \"X_???\"));";
	const char *flags =
		"typedef f = flags(mask(3, R=0, W=1, \"ACC_???\"), BOTH=12, ONE=4, TWO, TOP=1<<31);\n"
		"void f(f, f, flags[ulong](NONE=0, LOW=1, \"F_???\"));";
	const char *mode =
		"typedef m = flags[oct(uint)](mask(0170000, REG=0100000), SUID=04000);\nvoid f(m, m, m);";

	ck_assert_str_eq(shown(enums, 6, 0xffffffff, 0x107), "C, D, 0x7 /* X_??? */");
	ck_assert_str_eq(shown(enums, 0, 9, 1), "A, 9, X");
	ck_assert_str_eq(shown(flags, 0, 0x8000010d, 0), "R, W|BOTH|TOP|0x100, NONE");
	ck_assert_str_eq(shown(flags, 10, 4, 6), "0x2 /* ACC_??? */|TWO, R|ONE, 0x6 /* F_??? */");
	ck_assert_str_eq(shown(mode, 0104755, 0100000, 0644), "REG|SUID|0755, REG|000, 0644");
	ck_assert_str_eq(shown("typedef a = flags(A)\nvoid f(flags(...a, \"1<<B\"=A<<1))", 3, 0, 0),
			 "A|1<<B");
}
END_TEST

START_TEST(structs_are_laid_out_as_in_c)
{
	const struct {
		char c;
		int low : 3;
		unsigned wide : 30;
		double d;
		char name[6];
	} mixed = { 'c', -2, 1 << 29, 0.1, "ab\0cd" };
	const uint8_t packed[] = { 1, 0, 80, 0xff, 7, 0, 0, 0 };
	const struct {
		int count, items[3];
	} counted = { 2, { 7, 8, 9 } };

	ck_assert_str_eq(shown("void f(struct(char c, int low : 3, uint wide : 30, double d,\n"
			       "\tstring(array(char, zero(6))) name)*);",
			       AT(&mixed), 0, 0),
			 "{c='c', low=-2, wide=536870912, d=0.1, name=\"ab\"}");
	ck_assert_str_eq(shown("void f(packed(uchar, call(\"htons\", bigendian(ushort)), int last @ 4, "
			       "text(\"!\"))*,\n"
			       "  union(uchar a, ushort b)*);",
			       AT(packed), AT(packed + 2), 0),
			 "{1, htons(80), last=7, !}, {a=80, b=65360}");
	ck_assert_str_eq(shown("void f(struct(int, array(int, elt1))*);", AT(&counted), 0, 0), "{2, [7, 8]}");
	ck_assert_str_eq(shown("void f(struct(verbose(int) a, inline(struct(int b, hide(int) c)), "
			       "bare(struct(int d)) e)*,\n"
			       "  sized(n, struct(int a, int b, int c)*), int n);",
			       AT(&counted), AT(&counted), 8),
			 "{b=7, e=9, ...}, {a=2, b=7}, 8");
}
END_TEST

START_TEST(recursive_types_end)
{
	struct node {
		int value;
		struct node *next;
	} nodes[9];
	const char *list = "typedef l = struct;\ntypedef l = struct(int, l*);\nvoid f(l*);";

	for (int i = 0; i < 9; i++)
		nodes[i] = (struct node){ i, i < 8 ? &nodes[i + 1] : NULL };
	ck_assert_str_eq(shown(list, AT(&nodes[7]), 0, 0), "{7, {8, NULL}}");
	ck_assert_str_eq(shown(list, AT(nodes), 0, 0),
			 g_strdup_printf("{0, {1, {2, {3, {4, {5, %p}}}}}}", (void *)&nodes[6]));
	nodes[8].next = &nodes[7];
	ck_assert_str_eq(shown(list, AT(&nodes[7]), 0, 0),
			 g_strdup_printf("{7, {8, %p <cycle>}}", (void *)&nodes[7]));
	nodes[8].next = NULL;
	ck_assert_str_eq(shown("typedef a = struct;\ntypedef b = struct(int, a*);\ntypedef a = "
			       "struct(b);\nvoid f(a*);",
			       AT(&nodes[7]), 0, 0),
			 "{{7, {{8, NULL}}}}");
}
END_TEST

START_TEST(variants_choose_drop_and_rename)
{
	const char *command =
		"typedef cmd = enum(GET, SET, NAME=8);\n"
		"typedef operand = switch[cmd](cmd & 0xff, GET: void, default: hex(int), SET, 2..3: int, "
		"NAME: string);\n"
		"switch[cmd](cmd, GET: bool, default: int) f(cmd cmd, operand, when(cmd == 1, octal));";
	const int tagged[] = { 1, 5 };
	struct mock *mock = mock_new(command);

	ck_assert_str_eq(MOCK_ENTER(mock, 0, 9, 9), "GET");
	ck_assert_str_eq(mock_leave(mock, 1, 0), "GET) = true");
	ck_assert_str_eq(MOCK_ENTER(mock, 1, 9, 9), "SET, 9, 011");
	ck_assert_str_eq(mock_leave(mock, 1, 0), "SET, 9, 011) = 1");
	ck_assert_str_eq(MOCK_ENTER(mock, 0x103, 9), "259, 9");
	ck_assert_str_eq(MOCK_ENTER(mock, 8, AT("x")), "NAME, \"x\"");
	ck_assert_str_eq(MOCK_ENTER(mock, 7, 16), "7, 0x10");
	ck_assert_str_eq(
		shown("void f(struct(int tag, switch(tag, 0: char c, 1: int i) any)*);", AT(tagged), 0, 0),
		"{tag=1, i=5}");
}
END_TEST

START_TEST(expressions_have_the_precedence_of_c)
{
	ck_assert_str_eq(shown("void f(hide(int) a, hide(int) b, long c = a + b * 2 << 1 | 1, long d = "
			       "min(-a, ~b) / 2,\n"
			       "  long e = (a + 63) / 64 * sizeof(long), int g = a / 0, int h = a < b == 1);",
			       3, 5, 0),
			 "27, -3, 8, 0, 1");
}
END_TEST

static bool fails(const char *type, const char *test, uint64_t result)
{
	struct failure_rule rule = signature_failure(
		mock_new(g_strdup_printf("%s f() fails(%s);", type, test))->values.signature);

	return failure_rule_holds(&rule, result);
}

START_TEST(failure_tests_ignore_stale_bits)
{
	const uint64_t stale = 0x1234ULL << 32;

	ck_assert(fails("int", "-1", stale | 0xffffffff) && !fails("long", "-1", 0xffffffff));
	ck_assert(fails("addr", "NULL", 0) && !fails("addr", "NULL", stale));
	ck_assert(fails("int", "< 0", 0x80000000) && !fails("int", "< 0", stale) &&
		  !fails("int", "< 0", 0x7fffffff));
	ck_assert(fails("int", "<= 0", stale) && fails("int", "<= 0", -5) && !fails("int", "<= 0", 1));
	ck_assert(fails("int", "!= 0, result", -1) && fails("int", "!= 0", 1) &&
		  !fails("int", "!= 0", stale));
	ck_assert(fails("long", "> 0", 1) && !fails("long", "> 0", -1) && !fails("long", "> 0", 0));
	ck_assert(fails("int", "-9..-2", -9) && !fails("int", "-9..-2", -1) && !fails("int", "never", -1));
}
END_TEST

START_TEST(files_as_people_save_them)
{
	ck_assert_str_eq(shown("\xef\xbb\xbf# caf\xc3\xa9 (\r\n; ancien \xe9\r\n\ttypedef\tt = enum(A, # "
			       "it's first\r\n\r\n"
			       "\t\tB\r\n); rest (\r\n  void f(t,\tstring)",
			       1, AT("x"), 0),
			 "B, \"x\"");
	ck_assert_str_eq(shown("out const struct(int)* f(int)", 1, 0, 0), "1");
	ck_assert_str_eq(shown("typedef t = char\rvoid f(t)\r", 'a', 0, 0), "'a'");
}
END_TEST

START_TEST(bad_declarations_say_where_and_what)
{
	static const char *const cases[][2] = {
		{ "int f(int, strng);", "1:12: expected a type, found 'strng'" },
		{ "\nint f(int\nint g();", "2:10: expected ',' or ')', found the end of the declaration" },
		{ "int f(buffer(len), int n);", "1:14: expected a parameter or field, found 'len'" },
		{ "int f(array(int, arg3), int);", "1:18: expected a parameter or field, found 'arg3'" },
		{ "int f(buffer(*n), int n);", "1:15: expected a pointer to an integer, found 'n'" },
		{ "int f(out int);", "1:7: expected a pointer after a direction" },
		{ "int f(oct(double));", "1:11: expected an integer inside oct()" },
		{ "int f(hook(nope, int));", "1:12: expected the name of a hook, found 'nope'" },
		{ "int f(enum(A=B));", "1:14: expected a constant, found 'B'" },
		{ "int f(array(int, 09));", "1:18: expected a number of at most 64 bits, found '09'" },
		{ "int f() fails(-1, loudly);",
		  "1:19: expected 'errno', 'result', 'negated' or 'silent', found 'loudly'" },
		{ "int f() \x1b[2J", "1:9: expected 'fails' or ';', found '\\33'" },
		{ "int f;", "1:6: expected '(', found the end of the declaration" },
		{ "import \"no-such\";",
		  "1:8: expected a file no-such.conf beside this one or on the search path" },
		{ "typedef t = struct(t);",
		  "1:20: expected a complete type; one that is being defined can only be pointed to" },
		{ "typedef t = struct(int x : 33);\nint f(t);",
		  "1:28: expected a number of bits that the field's integer type has\n"
		  "2:7: expected a type, found 't', whose typedef has an error" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		ck_assert_str_eq(mock_complaints(cases[i][0]), cases[i][1]);
}
END_TEST

START_TEST(absurd_declarations_end_quickly)
{
	GString *deep = g_string_new("int f("), *doubling = g_string_new("typedef t0 = struct(int)\n");

	for (int i = 0; i < 100000; i++)
		g_string_append(deep, "hex(");
	ck_assert_ptr_nonnull(strstr(mock_complaints(deep->str), "levels of nesting"));
	for (int i = 1; i < 60; i++)
		g_string_append_printf(doubling, "typedef t%d = union(t%d, char, t%d)\n", i, i - 1, i - 1);
	ck_assert_ptr_nonnull(
		strstr(mock_complaints(g_strconcat(doubling->str, "int f(hex(t59))", NULL)), "simpler"));
	ck_assert_ptr_nonnull(strstr(mock_complaints("int f(array(array(long, 99999), 99999))"), "2 GiB"));
}
END_TEST

START_TEST(no_prefix_of_a_declaration_is_fatal)
{
	const char *text = "typedef t = flags[uint](mask(3, A=0, \"x\"), B=1<<4)\n"
			   "hex(t) f(out sized(*n, struct(t a : 2, when[t](a & B, path, bare(struct(int))) "
			   "b)*) p, inout int* n,\n"
			   "  total(retval, limit(4, array(string[n], zero(2)))) v, switch(1, 0..1: "
			   "complex(float)) c) fails(!= 0, silent)";

	ck_assert_str_eq(mock_complaints(text), "");
	for (size_t size = strlen("typedef t = flags["); size < strlen(text); size++) {
		const char *complaint = mock_complaints(g_strndup(text, size));

		ck_assert(!*complaint || strstr(complaint, ": expected "));
	}
}
END_TEST

static void refuse(const char *message)
{
	ck_abort_msg("%s", message);
}

START_TEST(shipped_files_have_no_errors)
{
	g_autofree char *own = g_build_filename(SOURCE_DIR "/etc", arch_native()->abi->name, NULL);
	const char *const folders[] = { SOURCE_DIR "/etc", own };
	unsigned count = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autoptr(GDir) folder = g_dir_open(folders[i], 0, NULL);

		for (const char *name; (name = g_dir_read_name(folder));) {
			struct catalog *catalog = catalog_new(folders[0], refuse);

			/* Only the files of the x86 folders import linux-x86.conf. */
			if (g_str_has_suffix(name, ".conf") && !g_str_equal(name, "linux-x86.conf"))
				count += catalog_add_path(catalog, g_build_filename(folders[i], name, NULL),
							  NULL);
			catalog_free(catalog);
		}
	}
	ck_assert_uint_gt(count, 2);
}
END_TEST

START_TEST(no_shipped_file_redefines_a_built_in_type)
{
	glob_t files;

	ck_assert_int_eq(glob(SOURCE_DIR "/etc/{,*/}*.conf", GLOB_BRACE, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct outline *outline = outline_read(files.gl_pathv[i], NULL);
		const struct declaration *all = (const struct declaration *)outline->declarations->data;

		for (size_t j = 0; j < outline->declarations->len; j++) {
			if (all[j].kind == DECLARATION_TYPE && parse_is_builtin(all[j].name))
				ck_abort_msg("%s redefines %s", files.gl_pathv[i], all[j].name);
		}
		outline_free(outline);
	}
	globfree(&files);
}
END_TEST

UNIT_SUITE("prototypes", integers_keep_their_width_and_sign, ltrace_lenses_work, a_plus_delays_the_rest,
	   enums_and_flags_fall_back_to_numbers, structs_are_laid_out_as_in_c, recursive_types_end,
	   variants_choose_drop_and_rename, expressions_have_the_precedence_of_c,
	   failure_tests_ignore_stale_bits, files_as_people_save_them, bad_declarations_say_where_and_what,
	   absurd_declarations_end_quickly, no_prefix_of_a_declaration_is_fatal, shipped_files_have_no_errors,
	   no_shipped_file_redefines_a_built_in_type)
