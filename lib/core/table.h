/* SPDX-License-Identifier: MIT */
/*
 * An open-addressed table of queues, by key and tag. Entries stay when they are empty, since
 * tags recur, and are swept out when the table fills. A sweep moves every entry.
 */
#ifndef KC_CORE_TABLE_H
#define KC_CORE_TABLE_H

#include "core/request.h"

/* A key is a channel, this bit, and above that whatever else its user tells queues apart by. */
#define KC_KEY_TAKEN (1U << 16)
#define KC_KEY_BITS 17

struct kc_entry {
	uint64_t key; /* 0 in a free entry */
	uint64_t tag;
	struct kc_req *posted; /* the oldest of a ring */
	struct kc_list *stored;
};

struct kc_table {
	struct kc_entry *entries;
	size_t mask;
	unsigned shift;
	size_t room; /* entries that may yet be taken before a sweep */
	struct kc_req *masked; /* a ring of the receives with a tag mask that have no entry */
	size_t stored_share; /* its bytes that stored messages needed, at the last sweep */
	struct kc_list node;
};

/* Those of an endpoint's tables that have been used. */
struct kc_tables {
	struct kc_list all;
	size_t count;
	size_t stored_share;
};

kc_inline uint64_t kc_key_of(unsigned channel)
{
	return KC_KEY_TAKEN | channel;
}

/* The entry, or the free one that would become it. */
kc_inline struct kc_entry *kc_table_seek(const struct kc_table *table, uint64_t key, uint64_t tag)
{
	size_t at = (tag * 0x9e3779b97f4a7c15 + (key ^ KC_KEY_TAKEN) * 0x5851f42d4c957f2d) >>
		    table->shift;
	struct kc_entry *entry = &table->entries[at];

	while (unlikely(entry->tag != tag || entry->key != key) && entry->key) {
		at = (at + 1) & table->mask;
		entry = &table->entries[at];
	}
	return entry;
}

/* Needs room. */
kc_inline struct kc_entry *kc_table_entry(struct kc_table *table, uint64_t key, uint64_t tag)
{
	struct kc_entry *entry = kc_table_seek(table, key, tag);

	if (unlikely(!entry->key)) {
		entry->key = key;
		entry->tag = tag;
		table->room--;
	}
	return entry;
}

/* It takes no memory until room is reserved. */
void kc_table_init(struct kc_table *table);
void kc_table_release(struct kc_tables *tables, struct kc_table *table);
/* Sets how many of its entries are there for stored messages. */
void kc_table_charge(struct kc_tables *tables, struct kc_table *table, size_t entries);
/* Moves the entries in use to a table that has room for as many again, and for more. */
int kc_table_sweep(struct kc_tables *tables, struct kc_table *table, size_t more);

kc_inline int kc_table_reserve(struct kc_tables *tables, struct kc_table *table, size_t room)
{
	return likely(table->room >= room) ? 0 : kc_table_sweep(tables, table, room);
}

typedef void kc_visit(struct kc_req *req, void *arg);

/*
 * Visits posted receives, at a step for each and for each entry, and returns the steps that are
 * left. visit may unpost its own.
 */
size_t kc_table_each(struct kc_table *table, size_t steps, kc_visit *visit, void *arg);
/* The oldest posted receive, or NULL, at a step for each entry. */
struct kc_req *kc_table_oldest(const struct kc_table *table);

#endif
