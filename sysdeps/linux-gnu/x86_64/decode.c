#include "decode.h"

#include <string.h>

/*
 * What follows each opcode, one row for each high nibble:
 *
 *   .  nothing                  m  ModRM                 x  no such instruction in 64-bit mode
 *   b  8-bit immediate          B  ModRM and b           j  8-bit branch offset
 *   z  16- or 32-bit immediate  Z  ModRM and z           J  32-bit branch offset
 *   w  16-bit immediate         e  w and b (enter)       v  immediate as wide as the operand
 *   a  absolute address         t  B if test, else m     T  Z if test, else m
 *   q  ModRM, and with a prefix two b (SSE4a)            -  prefix or escape, dealt with earlier
 *   f  z and w (a far pointer)
 */
static const char primary_layouts[] = "mmmmbzxxmmmmbzx-"
				      "mmmmbzxxmmmmbzxx"
				      "mmmmbz-xmmmmbz-x"
				      "mmmmbz-xmmmmbz-x"
				      "----------------"
				      "................"
				      "xx-m----zZbB...."
				      "jjjjjjjjjjjjjjjj"
				      "BZxBmmmmmmmmmmmm"
				      "..........x....."
				      "aaaa....bz......"
				      "bbbbbbbbvvvvvvvv"
				      "BBw.--BZe.w..bx."
				      "mmmmxxx.mmmmmmmm"
				      "jjjjbbbbJJxj...."
				      "-.--..tT......mm";

static const char escaped_layouts[] = "mmmmx.....x.xm.B"
				      "mmmmmmmmmmmmmmmm"
				      "xxxxxxxxmmmmmmmm"
				      "......x.-x-xxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.qmxxmmmm"
				      "JJJJJJJJJJJJJJJJ"
				      "mmmmmmmmmmmmmmmm"
				      "...mBmmm...mBmmm"
				      "mmmmmmmmmmBmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm";

/* The opcodes that 64-bit mode has dropped, or has taken for prefixes. */
static const char legacy_layouts[256] = {
	[0x06] = '.', [0x07] = '.', [0x0e] = '.', [0x16] = '.', [0x17] = '.', [0x1e] = '.',
	[0x1f] = '.', [0x27] = '.', [0x2f] = '.', [0x37] = '.', [0x3f] = '.', [0x40 ... 0x4f] = '.',
	[0x60] = '.', [0x61] = '.', [0x62] = 'm', [0x82] = 'B', [0x9a] = 'f', [0xc4] = 'm',
	[0xc5] = 'm', [0xce] = '.', [0xd4] = 'b', [0xd5] = 'b', [0xea] = 'f',
};

static const uint8_t prefix_bits[256] = {
	[0x26] = PREFIX_HINT,	      [0x2e] = PREFIX_HINT,	    [0x36] = PREFIX_HINT,
	[0x3e] = PREFIX_HINT,	      [0x64] = PREFIX_FS,	    [0x65] = PREFIX_GS,
	[0x66] = PREFIX_OPERAND_SIZE, [0x67] = PREFIX_ADDRESS_SIZE, [0xf0] = PREFIX_LOCK,
	[0xf2] = PREFIX_REPNE,	      [0xf3] = PREFIX_REP,
};

/* Reads past the end give zeros, and are caught once, when the size is known. */
struct cursor {
	const uint8_t *bytes;
	size_t size, offset;
};

static uint8_t peek(const struct cursor *cursor)
{
	return cursor->offset < cursor->size ? cursor->bytes[cursor->offset] : 0;
}

static uint8_t take(struct cursor *cursor)
{
	uint8_t byte = peek(cursor);

	cursor->offset++;
	return byte;
}

static int64_t take_signed(struct cursor *cursor, size_t size)
{
	cursor->offset += size;
	return cursor->offset <= cursor->size ? x86_read_signed(cursor->bytes + cursor->offset - size, size)
					      : 0;
}

static void take_prefixes(struct cursor *cursor, struct x86_instruction *instruction)
{
	for (;; cursor->offset++) {
		uint8_t byte = peek(cursor);

		if (!prefix_bits[byte] && ((byte & 0xf0) != 0x40 || instruction->mode == X86_MODE_32))
			return;
		instruction->prefixes |= prefix_bits[byte];
		instruction->rex = prefix_bits[byte] ? 0 : byte; /* REX counts only if it comes last */
	}
}

/* Takes a VEX, EVEX or XOP prefix's payload and the opcode. The opcode map decides the layout. */
static char take_vector_opcode(struct cursor *cursor, struct x86_instruction *instruction, uint8_t escape)
{
	static const char vex_maps[] = "x?mBxxxxxxxxxxxxxxxxxxxxxxxxxxxx";
	static const char xop_maps[] = "xxxxxxxxBmZxxxxxxxxxxxxxxxxxxxxx";
	static const char evex_maps[] = "x?mBxmmx";
	char layout = '?';

	if (escape == 0x62)
		layout = evex_maps[peek(cursor) & 7];
	else if (escape != 0xc5)
		layout = (escape == 0xc4 ? vex_maps : xop_maps)[peek(cursor) & 31];
	cursor->offset += escape == 0xc5 ? 1 : escape == 0x62 ? 3 : 2;
	instruction->map = MAP_VECTOR;
	instruction->opcode = take(cursor);
	if (instruction->rex ||
	    instruction->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REP | PREFIX_REPNE | PREFIX_LOCK))
		return 'x';
	if (layout != '?')
		return layout;
	if (instruction->opcode == 0x77) /* vzeroupper */
		return '.';
	return escaped_layouts[instruction->opcode] == 'B' ? 'B' : 'm';
}

/* Returns the layout of what follows. */
static char take_opcode(struct cursor *cursor, struct x86_instruction *instruction)
{
	uint8_t byte = take(cursor);
	bool is_legacy = instruction->mode == X86_MODE_32 && legacy_layouts[byte];

	/* In 32-bit mode these are also les, lds and bound, whose operand is never a register. */
	if (((byte == 0xc4 || byte == 0xc5 || byte == 0x62) && (!is_legacy || peek(cursor) >= 0xc0)) ||
	    (byte == 0x8f && (peek(cursor) & 0x38)))
		return take_vector_opcode(cursor, instruction, byte);
	instruction->opcode = byte;
	if (byte != 0x0f)
		return (is_legacy ? legacy_layouts : primary_layouts)[byte];

	byte = take(cursor);
	if (byte != 0x38 && byte != 0x3a) {
		instruction->map = MAP_0F;
		instruction->opcode = byte;
		return escaped_layouts[byte];
	}
	instruction->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
	instruction->opcode = take(cursor);
	return byte == 0x38 ? 'm' : 'B';
}

static uint8_t register_number(const struct x86_instruction *instruction, unsigned field, enum x86_rex bit)
{
	return (field & 7) | (instruction->rex & bit ? 8 : 0);
}

static void take_operands(struct cursor *cursor, struct x86_instruction *instruction)
{
	instruction->modrm_offset = cursor->offset;
	uint8_t modrm = take(cursor);
	unsigned mode = modrm >> 6;

	instruction->reg = register_number(instruction, modrm >> 3, REX_R);
	if (mode == 3) {
		instruction->rm = register_number(instruction, modrm, REX_B);
		return;
	}
	if (instruction->mode == X86_MODE_32 && instruction->prefixes & PREFIX_ADDRESS_SIZE) {
		/* Of a 16-bit address, only the length matters to us. */
		cursor->offset += mode == 0 && (modrm & 7) == 6 ? 2 : mode;
		return;
	}

	bool has_sib = (modrm & 7) == X86_RSP;
	uint8_t base = has_sib ? take(cursor) : modrm;

	if (has_sib && register_number(instruction, base >> 3, REX_X) != X86_RSP) {
		instruction->index = register_number(instruction, base >> 3, REX_X);
		instruction->scale = 1 << (base >> 6);
	}
	if (mode == 0 && (base & 7) == X86_RBP) {
		instruction->base = has_sib || instruction->mode == X86_MODE_32 ? X86_NONE : X86_RIP;
		mode = 2;
	} else {
		instruction->base = register_number(instruction, base, REX_B);
	}
	instruction->displacement = (int32_t)take_signed(cursor, mode == 2 ? 4 : mode);
}

static bool has_16_bit_operand(const struct x86_instruction *instruction)
{
	return instruction->prefixes & PREFIX_OPERAND_SIZE && !(instruction->rex & REX_W);
}

static bool layout_has_modrm(char layout)
{
	return layout == 'm' || layout == 'B' || layout == 'Z' || layout == 't' || layout == 'T' ||
	       layout == 'q';
}

static size_t immediate_size(const struct x86_instruction *instruction, char layout)
{
	size_t operand = has_16_bit_operand(instruction) ? 2 : 4;

	switch (layout) {
	case 'b':
	case 'B':
	case 'j':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
	case 'J':
		return operand;
	case 'v':
		return instruction->rex & REX_W ? 8 : operand;
	case 'a':
		return instruction->prefixes & PREFIX_ADDRESS_SIZE ? instruction->mode / 2
								   : instruction->mode;
	case 'f':
		return operand + 2;
	case 't':
		return x86_extension(instruction) < 2 ? 1 : 0;
	case 'T':
		return x86_extension(instruction) < 2 ? operand : 0;
	case 'q':
		return instruction->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REPNE) ? 2 : 0;
	default:
		return 0;
	}
}

static enum flow primary_flow(const struct x86_instruction *instruction)
{
	static const enum flow group_5[8] = { [2] = FLOW_CALL, FLOW_CALL, FLOW_JUMP, FLOW_JUMP };

	switch (instruction->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
		return FLOW_BRANCH;
	case 0xc7: /* xbegin */
		return x86_extension(instruction) == 7 ? FLOW_BRANCH : FLOW_NEXT;
	case 0x9a:
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xea:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc2:
	case 0xc3:
	case 0xca:
	case 0xcb:
	case 0xcf:
		return FLOW_RETURN;
	case 0xcd:
		return (uint8_t)instruction->immediate == 0x80 ? FLOW_SYSCALL : FLOW_TRAP;
	case 0xcc: /* int3 */
	case 0xce: /* into */
	case 0xf1: /* int1 */
	case 0xf4: /* hlt */
		return FLOW_TRAP;
	case 0xff:
		return group_5[x86_extension(instruction)];
	default:
		return FLOW_NEXT;
	}
}

static enum flow escaped_flow(uint8_t opcode)
{
	switch (opcode) {
	case 0x80 ... 0x8f:
		return FLOW_BRANCH;
	case 0x05:
		return FLOW_SYSCALL;
	case 0x07: /* sysret */
	case 0x0b: /* ud2 */
	case 0x34: /* sysenter */
	case 0x35: /* sysexit */
	case 0xb9: /* ud1 */
	case 0xff: /* ud0 */
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

/* A quarter of all instructions are these. Reads up to 6 bytes. */
static inline bool measure_direct_transfer(struct x86_instruction *instruction)
{
	const uint8_t *bytes = instruction->bytes;
	bool is_escaped = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80,
	     is_branch = is_escaped || (bytes[0] & 0xf0) == 0x70;

	if (!is_branch && bytes[0] != 0xe8 && bytes[0] != 0xe9 && bytes[0] != 0xeb)
		return false;
	bool is_near = is_escaped | ((bytes[0] & 0xfe) == 0xe8);
	int64_t near = x86_read_signed(bytes + 1 + is_escaped, sizeof(int32_t));

	instruction->map = is_escaped ? MAP_0F : MAP_PRIMARY;
	instruction->opcode = bytes[is_escaped];
	instruction->flow = is_branch ? FLOW_BRANCH : bytes[0] == 0xe8 ? FLOW_CALL : FLOW_JUMP;
	instruction->immediate_size = is_near ? sizeof(int32_t) : 1;
	instruction->immediate = is_near ? near : (int8_t)bytes[1];
	instruction->size = 1 + is_escaped + instruction->immediate_size;
	instruction->is_relative = true;
	instruction->target = x86_wrap(instruction->mode, x86_end(instruction) + instruction->immediate);
	return true;
}

bool x86_measure_in(enum x86_mode mode, struct code code, struct x86_instruction *instruction)
{
	struct cursor cursor = { code.bytes, MIN(code.size, INSTRUCTION_MAX), 0 };

	*instruction = (struct x86_instruction){
		.address = code.address,
		.bytes = code.bytes,
		.mode = mode,
		.reg = X86_NONE,
		.rm = X86_NONE,
		.base = X86_NONE,
		.index = X86_NONE,
	};
	if (code.size >= INSTRUCTION_MAX && measure_direct_transfer(instruction))
		return true;
	take_prefixes(&cursor, instruction);
	char layout = take_opcode(&cursor, instruction);

	if (layout_has_modrm(layout))
		take_operands(&cursor, instruction);
	instruction->immediate_size = immediate_size(instruction, layout);
	instruction->immediate = take_signed(&cursor, instruction->immediate_size);
	instruction->size = cursor.offset;
	if (layout == 'x' || cursor.offset > cursor.size)
		return false;

	if (instruction->map == MAP_PRIMARY)
		instruction->flow = primary_flow(instruction);
	else if (instruction->map == MAP_0F)
		instruction->flow = escaped_flow(instruction->opcode);
	instruction->is_relative = layout == 'j' || layout == 'J' || instruction->flow == FLOW_BRANCH;
	if (instruction->is_relative)
		instruction->target = x86_wrap(mode, x86_end(instruction) + instruction->immediate);

	/* Intel and AMD disagree on what a 16-bit transfer of control does, and even on its length. */
	return instruction->flow == FLOW_NEXT || !has_16_bit_operand(instruction);
}

static const uint8_t common_tails[128] = {
	['.'] = TAIL_IS_COMMON,
	['b'] = TAIL_IS_COMMON | 1,
	['z'] = TAIL_IS_COMMON | 4,
	['v'] = TAIL_IS_COMMON | TAIL_MAY_BE_WIDE | 4,
	['m'] = TAIL_IS_COMMON | TAIL_HAS_MODRM,
	['B'] = TAIL_IS_COMMON | TAIL_HAS_MODRM | 1,
	['Z'] = TAIL_IS_COMMON | TAIL_HAS_MODRM | 4,
};

enum { MAY_TRANSFER = 1, MAY_LOAD_ADDRESS = 2 };

/* By map and opcode, for those with a common layout. 0x8f may be a prefix of XOP. */
static const uint8_t opcode_risks[2][256] = {
	[MAP_PRIMARY] = { [0x68] = MAY_LOAD_ADDRESS,
			  [0x8f] = MAY_TRANSFER,
			  [0xb8 ... 0xbf] = MAY_LOAD_ADDRESS,
			  [0xc2 ... 0xc3] = MAY_TRANSFER,
			  [0xc7] = MAY_TRANSFER,
			  [0xca ... 0xcf] = MAY_TRANSFER,
			  [0xf1] = MAY_TRANSFER,
			  [0xf4] = MAY_TRANSFER,
			  [0xff] = MAY_TRANSFER },
	[MAP_0F] = { [0x05] = MAY_TRANSFER,
		     [0x07] = MAY_TRANSFER,
		     [0x0b] = MAY_TRANSFER,
		     [0x34 ... 0x35] = MAY_TRANSFER,
		     [0xb9] = MAY_TRANSFER,
		     [0xff] = MAY_TRANSFER },
};

void x86_skimmer_init(struct x86_skimmer *skimmer, bool is_absolute)
{
	for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
		unsigned mode = byte >> 6, has_sib = mode != 3 && (byte & 7) == X86_RSP;

		for (unsigned map = MAP_PRIMARY; map <= MAP_0F; map++) {
			char layout = (map == MAP_0F ? escaped_layouts : primary_layouts)[byte];

			skimmer->tails[map][byte] =
				opcode_risks[map][byte] & (is_absolute ? ~0U : MAY_TRANSFER)
					? 0
					: common_tails[(uint8_t)layout];
		}
		skimmer->operand_sizes[byte] =
			1 + has_sib + (mode == 1) + 4 * (mode == 2 || (byte & 0xc7) == X86_RBP);
	}
}

/* Whether the instruction reads, changes and writes its first operand, which is what a lock prefix needs. */
static bool is_lockable(const struct x86_instruction *instruction)
{
	unsigned extension = x86_extension(instruction);

	switch (instruction->map << 8 | instruction->opcode) {
	case 0x00 ... 0x31: /* add to xor */
		return (instruction->opcode & 6) == 0;
	case 0x80 ... 0x83:
		return extension != 7;
	case 0xf6 ... 0xf7: /* not, neg */
		return extension == 2 || extension == 3;
	case 0xfe ... 0xff: /* inc, dec */
		return extension < 2;
	case MAP_0F << 8 | 0xba: /* bts, btr, btc */
		return extension > 4;
	case MAP_0F << 8 | 0xc7: /* cmpxchg8b */
		return extension == 1;
	case 0x86 ... 0x87:	 /* xchg */
	case MAP_0F << 8 | 0xab: /* bts, btr and btc of a register's bit */
	case MAP_0F << 8 | 0xb3:
	case MAP_0F << 8 | 0xbb:
	case MAP_0F << 8 | 0xb0: /* cmpxchg */
	case MAP_0F << 8 | 0xb1:
	case MAP_0F << 8 | 0xc0: /* xadd */
	case MAP_0F << 8 | 0xc1:
		return true;
	default:
		return false;
	}
}

/* The holes among the one-byte opcodes. Data that is taken for code soon falls into one. */
static bool is_defined(const struct x86_instruction *instruction)
{
	unsigned extension = x86_extension(instruction);
	bool is_memory = instruction->rm == X86_NONE;

	if (instruction->prefixes & PREFIX_LOCK)
		return is_memory && is_lockable(instruction);
	switch (instruction->map == MAP_PRIMARY ? instruction->opcode : 0) {
	case 0x8c: /* mov from and to a segment register */
	case 0x8e:
		return extension < 6;
	case 0x8d: /* lea */
		return is_memory;
	case 0xc6: /* mov; xabort and xbegin */
	case 0xc7:
		return extension == 0 || instruction->bytes[instruction->modrm_offset] == 0xf8;
	case 0xfe:
		return extension < 2;
	case 0xff: /* a far call or jump takes a pointer from memory */
		return extension != 7 && (is_memory || (extension != 3 && extension != 5));
	default:
		return true;
	}
}

bool x86_decode_in(enum x86_mode mode, struct code code, struct x86_instruction *instruction)
{
	return x86_measure_in(mode, code, instruction) && is_defined(instruction);
}

bool x86_is_endbr(const struct x86_instruction *instruction)
{
	return x86_is(instruction, MAP_0F, 0x1e) && instruction->prefixes & PREFIX_REP &&
	       instruction->bytes[instruction->modrm_offset] ==
		       (instruction->mode == X86_MODE_32 ? 0xfb : 0xfa);
}

bool x86_is_nop(const struct x86_instruction *instruction)
{
	if (x86_is(instruction, MAP_PRIMARY, 0x90)) /* unless it is pause, or an exchange with r8 */
		return !(instruction->prefixes & PREFIX_REP) && !(instruction->rex & REX_B);
	return x86_is(instruction, MAP_0F, 0x1f);
}
