/* For hot paths, where the compiler's own choice is the slower one. */
#pragma once

#define IN_LINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
