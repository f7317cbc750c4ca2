#include "supervisor/code/returns.h"

#include "agent/watched.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/exits.h"
#include "supervisor/code/literals.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/roles.h"
#include "supervisor/objects/thread.h"

bool returns_watch(struct space *space, address_t address)
{
	static const struct role returning = { .kind = ROLE_RETURN };
	uint8_t bytes[INSTRUCTION_MAX];

	/* A signal handler returns to code that unwinders know by its bytes. We see its syscall instead. */
	bool is_sigreturn =
		!probe_find(space, address) &&
		space->arch->isa->is_sigreturn(space_instruction(space, address, bytes, sizeof bytes));
	bool is_watched =
		is_sigreturn || literals_follow_call(space, address) ||
		(roles_add(space, address, &returning)
			 ? !probe_find(space, address)->is_dormant
			 : space_is_code(space, address - 1)); /* a call that ends a section never returns */

	/* Other threads act on what the agent is told, so the trap must be there first. */
	space_flush_soon(space);
	tables_watch(space, address | WATCHED_RETURN | (is_watched ? 0 : WATCHED_NEVER));
	return is_watched;
}

static void note_if_awaited(void *address, struct stack *stack, struct call_frame *frame)
{
	if (frame->return_address == *(address_t *)address)
		*(address_t *)address = 0;
}

bool returns_is_awaited(struct space *space, address_t address)
{
	threads_each_frame(space, note_if_awaited, &address);
	return !address;
}

static bool add_exits(struct space *space, address_t entry)
{
	static const struct role leaving = { .kind = ROLE_EXIT };
	g_autoptr(GArray) returns = g_array_new(false, false, sizeof(address_t));
	bool is_watched = !space->has_goroutines && exits_find(space, entry, returns);

	for (unsigned i = 0; i < returns->len && is_watched; i++) {
		address_t address = g_array_index(returns, address_t, i);

		is_watched = roles_add(space, address, &leaving) && !probe_find(space, address)->is_dormant;
	}
	return is_watched;
}

bool returns_watch_exits(struct space *space, address_t entry, struct role *role)
{
	const struct patch *patch = patch_at(space, entry);

	if (role->exits == EXITS_UNSOUGHT)
		role->exits = !role->call_size && add_exits(space, entry) ? EXITS_WATCHED : EXITS_UNKNOWN;
	space_flush_soon(space);
	tables_watch(space, entry | WATCHED_EXITS | (role->exits == EXITS_WATCHED ? 0 : WATCHED_NEVER));

	/* If the entry's stub has a return in it, this call goes on through a copy that has no probe. */
	return role->exits == EXITS_WATCHED && patch == patch_at(space, entry);
}

struct role *returns_watch_landing(struct space *space, address_t address, bool is_pad)
{
	struct role landing = { .kind = ROLE_LANDING, .is_pad = is_pad };

	struct role *role = roles_add(space, address, &landing);

	space_flush_soon(space);
	tables_watch(space, address | WATCHED_LANDING | (role ? 0 : WATCHED_NEVER));
	return role;
}
