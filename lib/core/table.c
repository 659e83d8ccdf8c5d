// SPDX-License-Identifier: MIT
/* Sizes, sweeps and walks a table of queues. */
#include "core/table.h"

#include <stdlib.h>

#include "util/log.h"

/* A table's least size is its share of SPREAD entries, within these bounds. */
#define SPREAD 1024
#define LEAST_MIN 16
#define LEAST_MAX 256

static const struct kc_entry none[2];

void kc_table_init(struct kc_table *table)
{
	*table = (struct kc_table){ .entries = (struct kc_entry *)none, .shift = 63 };
	kc_list_init(&table->node);
}

void kc_table_release(struct kc_tables *tables, struct kc_table *table)
{
	if (kc_list_empty(&table->node))
		return;
	kc_list_remove(&table->node);
	tables->count--;
	kc_table_charge(tables, table, 0);
	free(table->entries);
}

void kc_table_charge(struct kc_tables *tables, struct kc_table *table, size_t entries)
{
	tables->stored_share -= table->stored_share;
	table->stored_share = entries * sizeof(*table->entries);
	tables->stored_share += table->stored_share;
}

static bool in_use(const struct kc_entry *entry)
{
	return entry->posted || entry->stored;
}

static unsigned bits_for(const struct kc_tables *tables, size_t size)
{
	size_t least = kc_max(kc_min(SPREAD / (tables->count + 1), LEAST_MAX), LEAST_MIN);

	return 64 - __builtin_clzll(kc_max(size, least) - 1);
}

int kc_table_sweep(struct kc_tables *tables, struct kc_table *table, size_t more)
{
	struct kc_table fresh = { .masked = table->masked };
	size_t kept = 0, stored = 0;
	unsigned bits;

	for (size_t i = 0; i <= table->mask; i++) {
		kept += in_use(&table->entries[i]);
		stored += table->entries[i].stored != NULL;
	}
	bits = bits_for(tables, 4 * kept + 2 * more);
	fresh.entries = calloc((size_t)1 << bits, sizeof(*fresh.entries));
	if (!fresh.entries)
		return kc_fail(-ENOMEM, "out of memory for %zu different tags", kept + more);
	fresh.mask = ((size_t)1 << bits) - 1;
	fresh.shift = 64 - bits;
	fresh.room = (fresh.mask + 1) / 2;
	for (const struct kc_entry *old = table->entries; old <= table->entries + table->mask;
	     old++)
		if (in_use(old))
			*kc_table_entry(&fresh, old->key, old->tag) = *old;
	kc_table_release(tables, table);
	*table = fresh;
	kc_list_append(&tables->all, &table->node);
	tables->count++;
	kc_table_charge(tables, table, stored * kc_min((table->mask + kept) / kc_max(kept, 1), 8));
	return 0;
}

static size_t visit_ring(struct kc_req *req, size_t steps, kc_visit *visit, void *arg)
{
	struct kc_req *last = req ? req->prev : NULL;

	for (; req && steps; steps--) {
		struct kc_req *next = req == last ? NULL : req->next;

		visit(req, arg);
		req = next;
	}
	return steps;
}

size_t kc_table_each(struct kc_table *table, size_t steps, kc_visit *visit, void *arg)
{
	steps = visit_ring(table->masked, steps, visit, arg);
	for (size_t i = 0; i <= table->mask && steps; i++)
		steps = visit_ring(table->entries[i].posted, steps - 1, visit, arg);
	return steps;
}

struct kc_req *kc_table_oldest(const struct kc_table *table)
{
	struct kc_req *oldest = table->masked;

	for (size_t i = 0; i <= table->mask; i++) {
		struct kc_req *req = table->entries[i].posted;

		if (req && (!oldest || req->order < oldest->order))
			oldest = req;
	}
	return oldest;
}
