/* Values that AAPCS64 passes in its own way. */
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>

#include "support.h"

/* clang drops a call whose result is unused, unless it has one of these. */
#define HAS_EFFECT() __asm__ volatile("")

typedef int lanes __attribute__((vector_size(16)));

struct quad {
	double a, b, c, d;
};

struct trio {
	float x, y, z;
};

struct vectors {
	lanes low, high;
};

union mixed {
	double wide;
	float narrow;
};

struct large {
	long first, second, third;
};

struct __attribute__((aligned(16))) fenced {
	long low, high;
};

struct samples {
	float rate, rest[];
};

KEEP struct quad scale(struct quad q, struct trio by)
{
	HAS_EFFECT();
	return (struct quad){ q.a * by.x, q.b * by.y, q.c * by.z, -q.d };
}

/* The third does not fit in the registers that are left, and takes the last to the stack with it. */
KEEP float spill(struct trio a, struct trio b, struct trio c, float last)
{
	HAS_EFFECT();
	return a.x + b.y + c.z + last;
}

/* Its members are floats of two sizes, so it goes in a general register. */
KEEP union mixed same(union mixed value)
{
	HAS_EFFECT();
	return value;
}

KEEP struct vectors swap(struct vectors v)
{
	HAS_EFFECT();
	return (struct vectors){ v.high, v.low };
}

/* Its result is written through x8, which is gone by the time it returns. */
KEEP struct large grow(int by, struct large from)
{
	struct large to = by > 1 ? grow(by - 1, from) : from;

	to.third += 1;
	__asm__ volatile("mov x8, 0" ::: "x8");
	return to;
}

KEEP long double widen(int pad, __int128 wide, long double real, char byte)
{
	HAS_EFFECT();
	return real + (long)(wide ^ wide >> 64) + pad + byte;
}

/* An attribute on a whole struct does not send it to an even register. */
KEEP struct fenced fence(int pad, struct fenced by_itself)
{
	HAS_EFFECT();
	return (struct fenced){ by_itself.high + pad, by_itself.low };
}

/* A flexible member keeps floats out of the vector registers. */
KEEP struct samples sample(int rate)
{
	__asm__ volatile("movi d0, 0" ::: "v0");
	return (struct samples){ rate ? 2.5F : 1.5F };
}

KEEP void format(char *to, const char *format, ...)
{
	va_list list;

	va_start(list, format);
	vsprintf(to, format, list);
	va_end(list);
}

int main(void)
{
	struct trio trio = { 2, 3, 4 };
	char text[200];

	scale((struct quad){ 1, 2, 3, 4 }, trio);
	spill(trio, trio, (struct trio){ 5, 6, 7 }, 0.5F);
	swap((struct vectors){ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } });
	same((union mixed){ 1.5 });
	grow(2, (struct large){ 10, 20, 30 });
	fence(1, (struct fenced){ 2, 3 });
	sample(1);
	widen(1, 2, 0.25L, (char)200);
	format(text, "%d %s %g %Lg %d %d %d %d %d %d", 1, "two", 3.5, 4.5L, 5, 6, 7, 8, 9, 10);
	sprintf(text, "%Lg %d %g", 0.1L, 2, 2.5);
	return cabs(conj(3 + 4 * I)) != 5;
}
