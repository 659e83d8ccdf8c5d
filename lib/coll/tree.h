/* SPDX-License-Identifier: MIT */
/*
 * The one order in which terms are combined. The first few are paired, so that a power of two
 * remain, and those are paired again and again. Seven make ((0 1) (2 3)) ((4 5) 6).
 *
 * Every subtree is the tree of its own number of terms. And if each term is itself the tree of
 * one power of two, the whole is the tree of them all: so it is with nodes of equal size.
 */
#ifndef KC_COLL_TREE_H
#define KC_COLL_TREE_H

#include "util/base.h"

/* Ranks, members or nodes, from first up to but without end. */
struct kc_range {
	int first;
	int end;
};

kc_inline bool kc_range_has(struct kc_range range, int index)
{
	return index >= range.first && index < range.end;
}

/* How many terms remain once the first few are paired. */
kc_inline int kc_tree_leaves(int terms)
{
	return 1 << (31 - __builtin_clz(terms));
}

/* The first term of a leaf. */
kc_inline int kc_tree_term(int terms, int leaf)
{
	return leaf + (int)kc_min(leaf, terms - kc_tree_leaves(terms));
}

/* How many of two or more terms are in the lower subtree. */
kc_inline int kc_tree_half(int terms)
{
	return kc_tree_term(terms, kc_tree_leaves(terms) / 2);
}

/* The end of the largest subtree that starts where the range does, and lies within it. */
kc_inline int kc_subtree_end(int terms, struct kc_range range)
{
	struct kc_range tree = { 0, terms };

	while (tree.first != range.first || tree.end > range.end) {
		int middle = tree.first + kc_tree_half(tree.end - tree.first);

		if (range.first < middle)
			tree.end = middle;
		else
			tree.first = middle;
	}
	return tree.end;
}

#endif
