// SPDX-License-Identifier: MIT
/* Opens endpoints as an application would, and reads their queues. */
#include "support.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct side sides[SIDES], *const a = &sides[A], *const b = &sides[B], *const c = &sides[C];

static void *buffers[256];
static size_t buffer_count;

bool is_equal(int64_t got, int64_t want)
{
	if (got != want)
		printf("got %" PRId64 ", not %" PRId64 "\n", got, want);
	return got == want;
}

struct fi_info *new_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->fabric_attr->prov_name = strdup("kcomm");
	return hints;
}

static void open_side(struct side *side, struct fi_info *info, uint64_t bind_flags)
{
	struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD, .size = 1 };
	struct fi_cntr_attr counter = { .wait_obj = FI_WAIT_FD };
	size_t len = sizeof(side->address);

	OK(fi_fabric(info->fabric_attr, &side->fabric, NULL));
	OK(fi_domain(side->fabric, info, &side->domain, NULL));
	OK(fi_eq_open(side->fabric, &(struct fi_eq_attr){ 0 }, &side->eq, NULL));
	OK(fi_av_open(side->domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &side->av, NULL));
	OK(fi_cq_open(side->domain, &cq, &side->tx, NULL));
	OK(fi_cq_open(side->domain, &cq, &side->rx, NULL));
	OK(fi_cntr_open(side->domain, &counter, &side->sent, NULL));
	OK(fi_cntr_open(side->domain, &counter, &side->received, NULL));
	OK(fi_endpoint(side->domain, info, &side->ep, NULL));
	EQ(fi_enable(side->ep), -FI_ENOAV);
	OK(fi_ep_bind(side->ep, &side->av->fid, 0));
	OK(fi_ep_bind(side->ep, &side->eq->fid, 0));
	OK(fi_ep_bind(side->ep, &side->tx->fid, FI_TRANSMIT | bind_flags));
	OK(fi_ep_bind(side->ep, &side->rx->fid, FI_RECV | bind_flags));
	OK(fi_ep_bind(side->ep, &side->sent->fid, FI_SEND | FI_READ | FI_WRITE));
	OK(fi_ep_bind(side->ep, &side->received->fid, FI_RECV));
	OK(fi_enable(side->ep));
	OK(fi_getname(&side->ep->fid, side->address, &len));
}

void open_sides(struct wishes wishes)
{
	struct fi_info *hints = new_hints(), *info;

	hints->tx_attr->msg_order = wishes.order;
	hints->domain_attr->threading = wishes.threading ?: FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = wishes.progress;
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	for (int i = 0; i < SIDES; i++)
		open_side(&sides[i], info, wishes.bind_flags);
	for (int i = 0; i < SIDES * SIDES && !wishes.strangers; i++)
		EQ(fi_av_insert(sides[i / SIDES].av, sides[i % SIDES].address, 1, NULL, 0, NULL),
		   1);
	fi_freeinfo(hints);
	fi_freeinfo(info);
}

void close_side(struct side *side)
{
	struct fid *fids[] = { &side->ep->fid,	 &side->tx->fid,       &side->rx->fid,
			       &side->sent->fid, &side->received->fid, &side->av->fid,
			       &side->eq->fid,	 &side->domain->fid,   &side->fabric->fid };

	for (size_t i = 0; i < ARRAY_SIZE(fids); i++)
		OK(fi_close(fids[i]));
	side->ep = NULL;
}

void drive(void)
{
	for (int i = 0; i < SIDES; i++)
		if (sides[i].ep)
			fi_cq_read(sides[i].tx, NULL, 0);
}

void settle(void)
{
	for (int64_t end = clock_ms(CLOCK_MONOTONIC) + 60; clock_ms(CLOCK_MONOTONIC) < end;)
		drive();
}

struct fi_cq_tagged_entry expect(struct fid_cq *cq, void *context)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result;

	while ((result = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		drive();
	EQ(result, 1);
	EQ(entry.op_context, context);
	return entry;
}

struct fi_cq_err_entry expect_error(struct fid_cq *cq, void *context, int error)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t result;

	while ((result = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		drive();
	EQ(result, -FI_EAVAIL);
	EQ(fi_cq_readerr(cq, &entry, 0), 1);
	EQ(entry.op_context, context);
	EQ(entry.err, error);
	return entry;
}

void expect_nothing(struct fid_cq *cq)
{
	settle();
	EQ(fi_cq_read(cq, NULL, 0), -FI_EAGAIN);
}

void *zeros(size_t len)
{
	CU_ASSERT_FATAL(buffer_count < ARRAY_SIZE(buffers));
	return buffers[buffer_count++] = calloc(1, len + 1);
}

static uint8_t byte_at(size_t at, unsigned seed)
{
	return at * 7 + at / 251 + seed;
}

void *pattern(size_t len, unsigned seed)
{
	uint8_t *buf = zeros(len);

	for (size_t i = 0; i < len; i++)
		buf[i] = byte_at(i, seed);
	return buf;
}

bool has_pattern(const void *buf, size_t len, unsigned seed)
{
	for (size_t i = 0; i < len; i++)
		if (((const uint8_t *)buf)[i] != byte_at(i, seed))
			return false;
	return true;
}

int64_t clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
