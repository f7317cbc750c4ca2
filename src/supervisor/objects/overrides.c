#include "supervisor/objects/overrides.h"

#include "supervisor/objects/restore.h"

static bool is_logged(const struct space *space, address_t address, uint64_t value)
{
	UNDO_FOR_EACH (undo_override, known, space->undo, UNDO_OVERRIDE) {
		if (known->address == address && known->value == value)
			return true;
	}
	return false;
}

void overrides_set(struct space *space, address_t address, uint64_t original, uint64_t value)
{
	uint64_t held;

	if (space_is_ending(space) || !memory_peek(&space->memory, address, &held, sizeof held) ||
	    held != original || held == value)
		return;
	if (!is_logged(space, address, value))
		undo_add_override(space->undo, address, original, value);
	memory_poke(&space->memory, address, &value, sizeof value);
}

void overrides_copy(struct space *space, const struct space *parent)
{
	UNDO_FOR_EACH (undo_override, known, parent->undo, UNDO_OVERRIDE)
		undo_add_override(space->undo, known->address, known->original, known->value);
}

void overrides_clear(const struct space *space)
{
	restore_overrides(space->undo, &space->memory);
}
