/* SPDX-License-Identifier: MIT */
/* Binding, for sides that no launcher has bound. */
#ifndef BENCH_BIND_H
#define BENCH_BIND_H

/* Binds this thread to one of the cores that it may use, wrapping round if there are too few. */
void bind_to_core(unsigned index);

#endif
