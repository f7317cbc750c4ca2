#include "supervisor/objects/leftovers.h"

enum { LEFTOVERS_MAX = 16 };

struct leftover {
	GDestroyNotify free;
	void *data;
};

void leftovers_add(struct session *session, GDestroyNotify free, void *data)
{
	if (session->leftovers.length == LEFTOVERS_MAX)
		leftovers_free(session);
	g_queue_push_tail(&session->leftovers,
			  g_memdup2(&(struct leftover){ free, data }, sizeof(struct leftover)));
}

void leftovers_free(struct session *session)
{
	while (session->leftovers.length) {
		g_autofree struct leftover *leftover = g_queue_pop_head(&session->leftovers);

		leftover->free(leftover->data);
	}
}
