/* A function that ends with a tail call, and returns by way of setcontext. */
#include <ucontext.h>

int run_coroutine(ucontext_t *from, ucontext_t *to)
{
	return swapcontext(from, to);
}
