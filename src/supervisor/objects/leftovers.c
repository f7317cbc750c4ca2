#include "supervisor/objects/leftovers.h"

enum { ARRAYS_MAX = 24, OBJECTS_A_TURN = 128 };

void leftovers_add(struct session *session, GPtrArray *objects)
{
	if (session->leftovers.length == ARRAYS_MAX)
		g_ptr_array_unref(g_queue_pop_head(&session->leftovers));
	g_queue_push_tail(&session->leftovers, objects);
}

void leftovers_free_some(struct session *session)
{
	GPtrArray *objects = g_queue_peek_head(&session->leftovers);

	if (objects && objects->len > OBJECTS_A_TURN)
		g_ptr_array_set_size(objects, (int)objects->len - OBJECTS_A_TURN);
	else if (objects)
		g_ptr_array_unref(g_queue_pop_head(&session->leftovers));
}
