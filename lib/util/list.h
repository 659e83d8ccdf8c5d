/* SPDX-License-Identifier: MIT */
/* Intrusive circular lists. A node that is on no list points to itself. */
#ifndef KC_UTIL_LIST_H
#define KC_UTIL_LIST_H

#include "util/base.h"

struct kc_list {
	struct kc_list *next;
	struct kc_list *prev;
};

kc_inline void kc_list_init(struct kc_list *list)
{
	list->next = list;
	list->prev = list;
}

kc_inline bool kc_list_empty(const struct kc_list *list)
{
	return list->next == list;
}

kc_inline void kc_list_append(struct kc_list *list, struct kc_list *node)
{
	struct kc_list *last = list->prev;

	node->next = list;
	node->prev = last;
	last->next = node;
	list->prev = node;
}

/* Appends node unless it is on a list already. */
kc_inline void kc_list_include(struct kc_list *list, struct kc_list *node)
{
	if (kc_list_empty(node))
		kc_list_append(list, node);
}

/* For a node that will not be looked at again before it is appended. */
kc_inline void kc_list_unlink(struct kc_list *node)
{
	struct kc_list *next = node->next, *prev = node->prev;

	prev->next = next;
	next->prev = prev;
}

/* Harmless on a node that is on no list. */
kc_inline void kc_list_remove(struct kc_list *node)
{
	kc_list_unlink(node);
	kc_list_init(node);
}

/* Makes to a list of all that was on from. */
kc_inline void kc_list_take(struct kc_list *to, struct kc_list *from)
{
	kc_list_append(from, to);
	kc_list_remove(from);
}

/* The list is not empty. */
#define kc_list_first(list, type, member) container_of((list)->next, type, member)

/* The body may remove item, and no other. */
#define kc_list_for_each(item, list, member)                                                     \
	for (struct kc_list *at_ = (list)->next, *next_;                                         \
	     at_ != (list) &&                                                                    \
	     (next_ = at_->next, (item) = container_of(at_, __typeof__(*(item)), member), true); \
	     at_ = next_)

#endif
