/* SPDX-License-Identifier: MIT */
/* What the cases need of a kind of device. TEST_DEVICE names it: opencl, cuda, or by default mock. */
#ifndef TESTS_DEVICE_RIG_H
#define TESTS_DEVICE_RIG_H

#include "../job/job.h"

struct rig {
	bool shares;
	struct kcomm_device *(*open)(void);
	void *(*upload)(const void *bytes, size_t len);
	/* Frees the buffer, too. */
	void (*download)(void *buf, void *bytes, size_t len);
	/* An event that happens only once it is fired. */
	void *(*hold)(void);
	void (*fire)(void *event);
};

extern const struct rig mock_rig, cuda_rig;
extern const struct rig opencl_rig __attribute__((weak));

/* How the mock misbehaves, and what it has seen. */
extern struct mock {
	size_t copies_until_failure; /* 0 for never */
	bool events_fail;
	bool cannot_pin;
	bool frozen;
	size_t pinned_bytes;
	size_t events;
	bool closed;
} mock;

extern const struct kcomm_device_ops mock_ops;

extern const struct rig *rig;
extern struct kcomm_device *device;

/* Sets those two. */
void open_device(void);

/* A layout whose area is on the device, or else on the host, between placing and fetching. */
struct placed {
	struct layout layout;
	void *buf; /* NULL on the host */
};

/* Poisoned, or with seed's pattern if that is not 0. */
void place(struct placed *placed, bool on_device, enum shape shape, size_t len, uint64_t seed,
	   uint64_t *random);
struct kcomm_op *use(const struct placed *placed, struct kcomm_op *op);
/* Checks it as layout_check() does, and frees it. */
void expect(struct placed *placed, size_t len, uint64_t seed);

#endif
