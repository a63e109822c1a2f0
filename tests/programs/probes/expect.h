// Each program checks itself, and prints how often it called its functions for the test to compare.
#pragma once

#include "spin.h"

#define EXPECT_CALLS(function, count) printf("calls %s %ld\n", #function, (long)(count))

// Keeps a value, and so the calls that made it, from being optimised away.
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")
