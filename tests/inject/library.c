// SPDX-License-Identifier: MIT
/* The library itself, over a transport whose own libraries are left alone. */
#include "inject.h"

const struct subject subject = { .scenarios = scenarios };
