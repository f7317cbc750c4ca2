#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "linux-gnu/isa.h"
#include "linux-gnu/x86_64/decode.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "unit.h"

enum { BASE = 0x1000 };

/* Code at BASE, from hexadecimal bytes with spaces between. It lasts until the next call. */
static struct code hex(const char *text)
{
	static uint8_t bytes[256];
	size_t size = 0;

	for (char *end; *text; text = end)
		bytes[size++] = strtoul(text, &end, 16);
	return (struct code){ BASE, bytes, size };
}

START_TEST(decodes_what_capstone_lacks)
{
	static const char *const instructions[] = {
		"c5 fb 93 c0",			 /* kmovd %k0, %eax */
		"c4 e1 f9 90 05 10 00 00 00",	 /* kmovd 0x10(%rip), %k0 */
		"62 b2 66 20 26 c3",		 /* vptestnmb %ymm19, %ymm19, %k0 */
		"62 f3 7d 20 3f 47 01 00",	 /* vpcmpeqb 0x20(%rdi), %ymm16, %k0 */
		"62 f5 7c 48 58 04 24",		 /* vaddph (%rsp), %zmm0, %zmm0 */
		"f3 48 0f 1e c8",		 /* rdsspq %rax */
		"0f 01 ee",			 /* rdpkru */
		"66 0f 3a ce c1 07",		 /* gf2p8affineqb $7, %xmm1, %xmm0 */
		"67 0f b9 40 16",		 /* ud1 0x16(%eax), %eax */
		"c5 f8 77",			 /* vzeroupper */
		"c5 f9 70 c1 1b",		 /* vpshufd $0x1b, %xmm1, %xmm0 */
		"8f e8 78 c2 c1 0e",		 /* vprotd $14, %xmm1, %xmm0 */
		"48 a1 01 02 03 04 05 06 07 08", /* movabs 0x807060504030201, %rax */
		"66 f7 84 24 00 01 00 00 34 12", /* testw $0x1234, 0x100(%rsp) */
		"c8 10 00 00",			 /* enter $16, $0 */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++) {
		struct code code = hex(instructions[i]);
		struct instruction instruction;

		ck_assert_msg(x86_64_isa.decode(code, &instruction) && instruction.size == code.size, "%s",
			      instructions[i]);
		while (code.size--)
			ck_assert_msg(!x86_64_isa.decode(code, &instruction), "%s, cut short",
				      instructions[i]);
	}
}

/* Capstone 4 leaves out the operands of ud0 and ud1, takes extrq for vmread, and misreads some hinting nops.
 */
static bool is_beyond_capstone(const struct x86_instruction *instruction)
{
	uint8_t opcode = instruction->opcode;

	if (instruction->map == MAP_PRIMARY) /* it also lets REX.W widen the operand of ret */
		return opcode == 0xc2 && instruction->rex;
	return instruction->map != MAP_0F || opcode == 0xb9 || opcode == 0xff || opcode == 0x78 ||
	       (opcode & 0xf8) == 0x18;
}

/* Every one- and two-byte opcode, with each prefix and each ModRM byte. */
START_TEST(agrees_with_capstone_on_lengths)
{
	static const char *const prefixes[] = {
		"", "\x66", "\x67", "\xf2", "\xf3", "\xf0", "\x48", "\x66\x48"
	};
	unsigned compared = 0;

	for (enum x86_mode mode = X86_MODE_32; mode <= X86_MODE_64; mode *= 2) {
		cs_insn theirs = { 0 };
		csh handle;

		ck_assert(cs_open(CS_ARCH_X86, mode == X86_MODE_32 ? CS_MODE_32 : CS_MODE_64, &handle) == 0);
		for (unsigned form = 0; form < G_N_ELEMENTS(prefixes) << 17; form++) {
			uint8_t bytes[2 * INSTRUCTION_MAX] = { 0 };
			uint8_t *opcode = (uint8_t *)stpcpy(stpcpy((char *)bytes, prefixes[form >> 17]),
							    form >> 16 & 1 ? "\x0f" : "");
			struct code code = { BASE, bytes, sizeof bytes };
			struct x86_instruction ours;

			memcpy(opcode, (uint8_t[]){ form >> 8, form, 0x25 }, 3);
			if (!x86_decode_in(mode, code, &ours) || ours.opcode != *opcode ||
			    is_beyond_capstone(&ours) ||
			    !cs_disasm_iter(handle, &code.bytes, &code.size, &code.address, &theirs))
				continue;
			if (ours.size != theirs.size)
				ck_abort_msg("form %#x, %s: %d bytes, not %d", form, theirs.mnemonic,
					     ours.size, theirs.size);
			compared++;
		}
		cs_close(&handle);
	}
	ck_assert_uint_gt(compared, 500000);
}

/* Every one- and two-byte opcode and ModRM byte, with and without REX, and with both kinds of SIB byte. */
START_TEST(skims_only_plain_instructions_and_gets_their_lengths)
{
	static const char *const prefixes[] = { "", "\x41", "\x48", "\x66", "\x48\x48" };
	static const uint8_t load[INSTRUCTION_MAX] = { 0xbf, 0x00, 0x10, 0x40, 0x00 };
	struct x86_skimmer skimmer;
	unsigned skimmed = 0;

	x86_skimmer_init(&skimmer, false);
	for (unsigned form = 0; form < G_N_ELEMENTS(prefixes) << 18; form++) {
		uint8_t bytes[INSTRUCTION_MAX] = { 0 };
		char *opcode =
			stpcpy(stpcpy((char *)bytes, prefixes[form >> 18]), form >> 17 & 1 ? "\x0f" : "");
		struct x86_instruction whole;

		memcpy(opcode, (uint8_t[]){ form >> 8, form, form >> 16 & 1 ? 0x25 : 0x24 }, 3);
		size_t size = x86_skim(&skimmer, bytes);

		if (!size)
			continue;
		if (!x86_measure((struct code){ BASE, bytes, sizeof bytes }, &whole) || whole.size != size ||
		    whole.flow != FLOW_NEXT || (x86_is(&whole, MAP_PRIMARY, 0x8d) && x86_slot(&whole)))
			ck_abort_msg("form %#x is skimmed as %zu bytes", form, size);
		skimmed++;
	}
	ck_assert_uint_gt(skimmed, 500000);
	ck_assert_uint_eq(x86_skim(&skimmer, load), 5);
	x86_skimmer_init(&skimmer, true);
	ck_assert_uint_eq(x86_skim(&skimmer, load), 0);
}

START_TEST(refuses_what_it_cannot_move)
{
	static const char *const instructions[] = {
		"06",			/* no instruction */
		"ff ff",		/* no such member of the group */
		"f0 01 c0",		/* a lock on a register */
		"f0 8b 00",		/* and on a load */
		"8d c0",		/* the address of a register */
		"d5 48 01 c0",		/* APX */
		"66 e9 00 00 00 00",	/* its length depends on the CPU's maker */
		"67 8b 05 00 00 00 00", /* relative to eip */
		"ff 18",		/* a far call */
		"cc",
		"66 66 66 66 66 66 66 66 66 66 66 66 66 66 66 90",
	};
	uint8_t out[MOVED_MAX];

	for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++)
		ck_assert_msg(!x86_64_isa.move(hex(instructions[i]), 2 * BASE, out), "%s", instructions[i]);
	ck_assert_uint_eq(x86_64_isa.move(hex("90"), 1ULL << 32, out), 0);
}

START_TEST(moves_xbegin_and_calls_through_segments)
{
	uint8_t out[MOVED_MAX];

	ck_assert_uint_eq(x86_64_isa.move(hex("c7 f8 10 00 00 00"), BASE - 0x100, out), 11);
	ck_assert_mem_eq(out, hex("c7 f8 10 01 00 00 e9 fb 00 00 00").bytes, 11);
	ck_assert(x86_64_isa.move(hex("64 ff 14 25 10 00 00 00"), BASE - 0x100, out));
	ck_assert_mem_eq(out, hex("64 ff 34 25 10 00 00 00").bytes, 8);
}

START_TEST(finds_slot_uses_at_every_alignment)
{
	static const enum flow flows[] = { FLOW_CALL, FLOW_JUMP, FLOW_NEXT };
	/* The last leads past the slots. */
	struct code uses = hex("ff 15 fa 0f 00 00 ff 25 f4 0f 00 00 8b 3d ee 0f 00 00 ff 15 f0 0f 00 00");

	for (size_t before = 0; before < 40; before++) {
		g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct slot_use));
		g_autofree uint8_t *bytes = g_malloc0(before + uses.size);

		memcpy(bytes + before, uses.bytes, uses.size);
		x86_64_isa.find_slot_uses((struct code){ BASE - before, bytes, before + uses.size },
					  (struct range){ 0x2000, 0x2008 }, found);
		ck_assert_uint_eq(found->len, 3);
		for (size_t i = 0; i < found->len; i++) {
			struct slot_use use = g_array_index(found, struct slot_use, i);

			ck_assert(use.address == BASE + 6 * i && use.slot == 0x2000 && use.flow == flows[i]);
		}
	}
}

START_TEST(slot_load_keeps_its_prefix)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct slot_use));

	x86_64_isa.find_slot_uses(hex("90 4c 8b 1d f8 0f 00 00"), (struct range){ 0x2000, 0x2008 }, found);
	ck_assert_uint_eq(found->len, 1);
	ck_assert_uint_eq(g_array_index(found, struct slot_use, 0).address, BASE + 1);
}

START_TEST(decodes_calls_backwards)
{
	struct instruction call;

	ck_assert(x86_64_isa.decode_call_before(hex("90 90 e8 10 00 00 00"), &call));
	ck_assert(call.address == BASE + 2 && call.target == BASE + 0x17);
	ck_assert(x86_64_isa.decode_call_before(hex("90 ff 15 10 00 00 00"), &call));
	ck_assert(call.address == BASE + 1 && call.slot == BASE + 0x17 && !call.target);
	ck_assert(x86_64_isa.decode_call_before(hex("ff 54 24 08"), &call) && call.size == 4);
	ck_assert(x86_64_isa.decode_call_before(hex("48 89 c7 ff d3"), &call) && call.size == 2);
	/* mov %rbp, %rax; mov %ebx, %edi; call *%rax */
	ck_assert(x86_64_isa.decode_call_before(hex("48 89 e8 89 df ff d0"), &call) && call.size == 2);
	ck_assert(!x86_64_isa.decode_call_before(hex("90 90 e9 10 00 00 00"), &call));
	ck_assert(!x86_64_isa.decode_call_before(hex(""), &call));
}

START_TEST(finds_a_functions_exits)
{
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("74 01 90 e8 00 01 00 00 c3")), 0);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("ff cf 75 fc c3")), JUMPS_TO_ENTRY);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("f3 0f 1e fa ff cf 75 fc c3")), JUMPS_TO_ENTRY);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("74 01 c3")), JUMPS_OUT);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("ff e0")), JUMPS_INDIRECTLY);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("48 39 d1")), JUMPS_OUT);
	ck_assert_uint_eq(x86_64_isa.function_exits(hex("06 c3")), JUMPS_OUT);
}

START_TEST(knows_sigreturn_and_wrgsbase)
{
	ck_assert(x86_64_isa.is_sigreturn(hex("48 c7 c0 0f 00 00 00 0f 05")));
	ck_assert(x86_64_isa.is_sigreturn(hex("b8 0f 00 00 00 0f 05")));
	ck_assert(!x86_64_isa.is_sigreturn(hex("b8 0e 00 00 00 0f 05")));
	ck_assert(x86_64_isa.writes_buffer_register(hex("f3 48 0f ae d8")));
	ck_assert(x86_64_isa.writes_buffer_register(hex("ae f3 0f ae df c3")));
	ck_assert(!x86_64_isa.writes_buffer_register(hex("f3 48 0f ae d0 f3 48 0f ae c8 0f ae d8 f3 0f ae")));
	for (size_t at = 0; at <= 60; at++) {
		uint8_t bytes[64] = { 0 };

		memcpy(bytes + at, (uint8_t[]){ 0xf3, 0x0f, 0xae, 0xd8 }, 4);
		ck_assert(x86_64_isa.writes_buffer_register((struct code){ BASE, bytes, sizeof bytes }));
	}
}

static size_t read_got(void *context, address_t address, void *buffer, size_t size)
{
	memcpy(buffer, &(int64_t){ -128 }, size);
	return address / 0x100 == 0x11 ? size : 0;
}

START_TEST(works_out_errno_offset)
{
	static const struct {
		const char *code;
		int64_t offset; /* 0 if it cannot be known */
	} cases[] = {
		/* glibc: shared; shared with endbr64 and a frame pointer; static */
		{ "48 8b 05 00 01 00 00 64 48 03 04 25 00 00 00 00 c3", -128 },
		{ "f3 0f 1e fa 55 48 8b 05 00 01 00 00 48 89 e5 64 48 03 04 25 00 00 00 00 5d c3", -128 },
		{ "48 c7 c0 c0 ff ff ff 64 48 03 04 25 00 00 00 00 c3", -64 },
		/* the thread pointer first, then add or lea */
		{ "64 48 8b 04 25 00 00 00 00 48 03 05 00 01 00 00 c3", -128 },
		{ "64 48 8b 04 25 00 00 00 00 48 8d 80 b0 ff ff ff c3", -80 },
		/* musl */
		{ "64 48 8b 04 25 00 00 00 00 48 83 c0 34 c3", 52 },
		/* an unreadable GOT, no thread pointer, a call */
		{ "48 8b 05 00 09 00 00 64 48 03 04 25 00 00 00 00 c3", 0 },
		{ "48 c7 c0 c0 ff ff ff c3", 0 },
		{ "e8 00 00 00 00 48 83 c0 34 c3", 0 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		int64_t offset;
		bool known = x86_64_isa.errno_offset(hex(cases[i].code),
						     &(struct memory_reader){ read_got, NULL }, &offset);

		ck_assert_int_eq(known ? offset : 0, cases[i].offset);
		ck_assert(known == (cases[i].offset != 0));
	}
}

UNIT_SUITE("isa", decodes_what_capstone_lacks, agrees_with_capstone_on_lengths,
	   skims_only_plain_instructions_and_gets_their_lengths, refuses_what_it_cannot_move,
	   moves_xbegin_and_calls_through_segments, finds_slot_uses_at_every_alignment,
	   slot_load_keeps_its_prefix, decodes_calls_backwards, finds_a_functions_exits,
	   knows_sigreturn_and_wrgsbase, works_out_errno_offset)
