// SPDX-License-Identifier: MIT
/* Keeps the segments that peers have given to core, which outlast their givers. */
#include <stdlib.h>

#include "host/segment.h"
#include "transport/shm/private.h"
#include "util/log.h"

struct gift {
	struct kc_list node;
	uint64_t name;
	void *base;
	size_t len;
};

int kc_shm_keep_gift(struct kc_shm *shm, uint64_t name, int segment, size_t len)
{
	struct gift *gift = malloc(sizeof(*gift));
	int err = gift ? kc_segment_map(segment, len, &gift->base) : kc_fail_errno("keep a window");

	if (err) {
		free(gift);
		return err;
	}
	gift->name = name;
	gift->len = len;
	kc_list_append(&shm->gifts, &gift->node);
	return 0;
}

static void *unwrap(struct gift *gift)
{
	void *base = gift->base;

	kc_list_remove(&gift->node);
	free(gift);
	return base;
}

void *kc_shm_take(struct kc_shm *shm, uint64_t name, size_t len)
{
	struct gift *gift;

	kc_list_for_each(gift, &shm->gifts, node)
		if (gift->name == name && gift->len == len)
			return unwrap(gift);
	return NULL;
}

void kc_shm_sift_gifts(struct kc_shm *shm, bool (*is_wanted)(void *arg, uint64_t name), void *arg)
{
	struct gift *gift;

	kc_list_for_each(gift, &shm->gifts, node) {
		size_t len = gift->len;

		if (!is_wanted || !is_wanted(arg, gift->name))
			kc_segment_unmap(unwrap(gift), len);
	}
}
