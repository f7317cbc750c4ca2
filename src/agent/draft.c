#include "agent/draft.h"

#include "agent/backtrace.h"
#include "agent/descriptors.h"

size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	size_t done = 0;

	if (!is_user_address(address))
		return 0;
	while (done < size) {
		size_t in_page = AGENT_PAGE - (address + done) % AGENT_PAGE;
		size_t part = size - done < in_page ? size - done : in_page;

		if (!agent_copy((uint8_t *)buffer + done, address + done, part))
			break;
		done += part;
	}
	return done;
}

address_t take_slow_path(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct control *control = at(buffer->control);

	buffer->ticks = cpu_ticks();
	return control->is_orphaned ? site->resume : control->slow_trap;
}

static size_t describe_descriptor(void *context, int fd, char *text, size_t room)
{
	struct draft *draft = context;
	struct control *control = at(draft->buffer->control);
	size_t size = draft->buffer->has_other_descriptors
			      ? 0
			      : descriptors_find(&control->descriptors, fd, text, room);

	draft->overflowed |= !size;
	return size;
}

static int look_up(void *context, enum lookup what, int number)
{
	struct draft *draft = context;
	struct control *control = at(draft->buffer->control);

	draft->overflowed |=
		what != LOOKUP_NETLINK || !*descriptors_is_not_netlink(&control->descriptors, number);
	return -1;
}

static void note_deferral(void *context)
{
	((struct draft *)context)->overflowed = true;
}

uint32_t draft_run_plan(struct draft *draft, const struct plan *plan, address_t bias, struct capture entry,
			uint8_t *out)
{
	struct register_values *registers = &draft->buffer->registers;
	uint32_t room = (uint8_t *)draft->record + RECORD_MAX - out;
	uint32_t size = plan->is_light && room > 2 * LIGHT_CAPTURE_MAX
				? light_capture(plan, registers, bias, entry, out)
				: 0;

	if (size)
		return size;

	struct capture_source source = { registers,	      bias,    { read_memory, draft },
					 describe_descriptor, look_up, note_deferral };

	cpu_save_wide(registers, plan->register_groups);
	return capture_run(plan, &source, entry, out, room);
}

void draft_backtrace(struct draft *draft, address_t pc, bool is_return, address_t sp)
{
	const struct control *control = at(draft->buffer->control);
	const uint64_t *general = draft->buffer->registers.general;
	struct record_capture *header = (struct record_capture *)((uint8_t *)draft->record + draft->size);
	struct backtrace_start start = { pc,
					 is_return,
					 { sp, general[CPU_FRAME_POINTER], general[CPU_LINK] },
					 draft->buffer->home_stack };
	struct backtrace_access access = { read_word, cpu_strip_signature };

	draft->overflowed |= draft->size + sizeof *header + AGENT_FRAMES_MAX * sizeof pc >= RECORD_MAX;
	if (draft->overflowed)
		return;
	header->callee = BACKTRACE_CAPTURE;
	header->size = sizeof pc * backtrace_walk(&control->unwind_cache, access, start,
						  &(struct python_frames){ .buffer = draft->buffer },
						  (address_t *)(header + 1));
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	draft->buffer->may_fault = false;
	draft->size += sizeof *header + header->size;
	draft->overflowed = !header->size;
}
