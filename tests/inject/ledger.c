// SPDX-License-Identifier: MIT
/* The memory that the library holds in this rank. */
#include "inject.h"

static struct entry {
	const void *start;
	size_t len;
	const void *place;
} entries[8192];
static size_t count;

void ledger_add(const void *start, size_t len, const void *place)
{
	if (count == COUNT(entries))
		fail("the library holds more than %zu blocks", count);
	entries[count++] = (struct entry){ start, len, place };
}

/* Takes out all that lies within the range, since a mapping may have been made over another. */
void ledger_remove(const void *start, size_t len)
{
	const char *end = (const char *)start + len;
	bool found = !start;

	for (size_t i = count; start && i--;) {
		struct entry *entry = &entries[i];

		if (entry->start < start || (const char *)entry->start + entry->len > end)
			continue;
		*entry = entries[--count];
		found = true;
	}
	if (!found)
		fail("the library gave up %p, which it did not hold", start);
}

void ledger_check(void)
{
	for (const struct entry *entry = entries; entry < entries + count; entry++)
		if (entry->len || !library_points_to(entry->start))
			fail("the %s from %s has leaked",
			     entry->len ? "mapping" : "memory or handle", place_name(entry->place));
}
