#include "supervisor/placement/imports.h"

#include "supervisor/code/roles.h"
#include "supervisor/placement/narrowing.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/vdso.h"

bool imports_select_library(const struct space *space, const struct mapping *library)
{
	return scope_covers_library(space->session->scope, library->image->module, library->is_main);
}

bool imports_are_covered(const struct space *space, const struct mapping *importer)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (imports_select_library(space, space_mapping(space, i)))
			return true;
	}
	return scope_covers_imports(space->session->scope, importer->image->module, importer->is_main);
}

bool imports_is_selected(const struct space *space, const struct mapping *importer, const char *name)
{
	const struct scope *scope = space->session->scope;
	bool selected = scope_has_import(scope, importer->image->module, importer->is_main, name);

	for (unsigned i = 0; scope->selection->libraries->len && i < space->mappings->len; i++) {
		const struct mapping *library = space_mapping(space, i);

		/* The vDSO has some of the C library's names, but no import is bound to it. */
		selected |= imports_select_library(space, library) && !vdso_is(library->image->module) &&
			    scope_has_export(scope, library->image->module, library->is_main, name);
	}
	return selected &&
	       !narrowing_excludes(scope->selection, importer->image->module, importer->is_main, name) &&
	       !scope_shuns_import(scope, importer->image->module, name);
}

size_t imports_count_selected(const struct space *space, const struct mapping *importer)
{
	size_t count, selected = 0;
	const struct import *imports = module_imports(importer->image->module, &count);

	for (size_t i = 0; i < count; i++)
		selected += imports[i].name && imports_is_selected(space, importer, imports[i].name);
	return selected;
}

/* A PLT stub is just one more instruction that jumps through a slot, so no linker's layout matters. */
void imports_place(struct space *space, const struct mapping *importer)
{
	if (!imports_are_covered(space, importer))
		return;
	const GArray *uses = image_import_uses(importer->image, space->arch->isa);

	for (unsigned i = 0; i < uses->len; i++) {
		const struct import_use *found = &g_array_index(uses, struct import_use, i);
		struct role role = {
			.kind = ROLE_IMPORT,
			.owner = *importer,
			.import = found->import,
			.call_size = found->use.flow == FLOW_CALL ? found->use.size : 0,
		};

		/* Only a stub has any business with a jump slot. A retpoline's loads it, and then jumps. */
		bool is_call = found->use.flow != FLOW_NEXT || found->import->kind == IMPORT_JUMP_SLOT;

		if (found->import->kind == IMPORT_IRELATIVE)
			is_call = importer->is_main && space->session->scope->selection->own_ifuncs;
		if (is_call && imports_is_selected(space, importer, found->import->name))
			roles_add(space, importer->bias + found->use.address, &role);
	}
}
