#include "supervisor/promotion/thread_pointer.h"

#include "supervisor/agent/listing.h"
#include "supervisor/code/roles.h"

void thread_pointer_watch(struct space *space, const struct mapping *mapping)
{
	const struct isa *isa = space->arch->isa;
	size_t count = 0;
	const struct code *code =
		isa->find_thread_pointer_write ? module_code(mapping->image->module, &count) : NULL;
	struct register_write write;

	for (size_t i = 0; i < count; i++) {
		struct range rest = { code[i].address, code[i].address + code[i].size };

		for (; isa->find_thread_pointer_write(image_code(mapping->image, rest), &write);
		     rest.start = write.range.end)
			roles_add(space, mapping->bias + write.range.start,
				  &(struct role){ .kind = ROLE_THREAD_POINTER });
	}
	text_flush(&space->text);
}

/* A thread is listed as it is resumed, so the write is made for it now. It then repeats that, to no effect.
 */
void thread_pointer_note_write(struct thread *thread, address_t address)
{
	const struct arch *arch = thread_arch(thread);
	uint8_t bytes[INSTRUCTION_MAX];
	struct code code = space_instruction(thread_space(thread), address, bytes, sizeof bytes);
	struct register_write write;

	if (!thread->ring || !arch->isa->find_thread_pointer_write(code, &write))
		return;
	thread_set(thread, arch->registers.thread_pointer,
		   write.is_zero ? 0 : thread_get(thread, write.source));
	listing_remove(thread->ring);
}
