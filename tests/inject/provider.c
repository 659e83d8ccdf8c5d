// SPDX-License-Identifier: MIT
/* The libfabric provider and the library below it, through libfabric's own calls. */
#include <err.h>
#include <poll.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>
#include <sys/socket.h>

#include "calls.h"

#define MANY 150 /* more than the provider has spare ops for */
#define KEY 7

/* A post, which may have to wait for room or for what came before it. */
#define POST(call)                                                                   \
	for (int posted = -FI_EAGAIN; posted == -FI_EAGAIN; fi_cq_read(cq, NULL, 0)) \
	TRY((posted = (int)(call)) == -FI_EAGAIN ? 0 : posted)
/* Its object is closed when the rank leaves. */
#define OPEN(object, call)                               \
	do {                                             \
		TRY(call);                               \
		opened[opened_count++] = &(object)->fid; \
	} while (0)

/* libfabric gives that error for any of a provider's. */
CALL(fi_dupinfo, NOTHING, FAILS(ENODATA));

static _Alignas(8) uint8_t out[LARGE], in[LARGE];

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_eq *eq;
static struct fid_av *av;
static struct fid_cq *cq;
static struct fid_cntr *received;
static struct fid_ep *endpoint;
static struct fid *opened[16];
static size_t opened_count;

/* ---- Opening and closing ---- */

static void find_provider(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_COLLECTIVE | FI_DIRECTED_RECV |
		      FI_MULTI_RECV;
	hints->tx_attr->msg_order = FI_ORDER_SAW | FI_ORDER_WAS;
	if (fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info))
		errx(2, "libfabric does not find the provider");
	fi_freeinfo(hints);
}

static void close_all(void)
{
	while (opened_count)
		CHECK(!fi_close(opened[--opened_count]));
}

static void open_domain(void)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };

	if (trial->scenario->attr_flags & KCOMM_PROGRESS_THREAD)
		info->domain_attr->data_progress = FI_PROGRESS_AUTO;
	OPEN(fabric, fi_fabric(info->fabric_attr, &fabric, NULL));
	OPEN(domain, fi_domain(fabric, info, &domain, NULL));
	OPEN(eq, fi_eq_open(fabric, &(struct fi_eq_attr){ 0 }, &eq, NULL));
	OPEN(av, fi_av_open(domain, &(struct fi_av_attr){ 0 }, &av, NULL));
	OPEN(cq, fi_cq_open(domain, &attr, &cq, NULL));
	OPEN(received, fi_cntr_open(domain, &(struct fi_cntr_attr){ .wait_obj = FI_WAIT_FD },
				    &received, NULL));
}

static void open_endpoint(void)
{
	OPEN(endpoint, fi_endpoint(domain, info, &endpoint, NULL));
	STEP(fi_getname(&endpoint->fid, trial->members[rank].address,
			&(size_t){ KCOMM_ADDRESS_LEN }));
	trial->members[rank].has_address = true;
}

static void enable(void)
{
	TRY(fi_ep_bind(endpoint, &av->fid, 0));
	TRY(fi_ep_bind(endpoint, &eq->fid, 0));
	TRY(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
	TRY(fi_ep_bind(endpoint, &received->fid, FI_RECV));
	TRY(fi_enable(endpoint));
}

static void expose(void *memory, uint64_t key)
{
	struct fid_mr *mr;

	OPEN(mr, fi_mr_reg(domain, memory, LARGE, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0, &mr,
			   NULL));
}

static void insert(int member, fi_addr_t expected)
{
	fi_addr_t addr;
	int error;

	while (!trial->members[member].has_address)
		poll(NULL, 0, 1);
	TRY(fi_av_insert(av, trial->members[member].address, 1, &addr, FI_SYNC_ERR, &error) == 1 ?
		    0 :
		    -error);
	CHECK(addr == expected);
}

/* ---- Completions ---- */

/* Errors are given in kcomm's terms. An overrun is a completion that there was no memory for. */
static int read_entry(struct fi_cq_tagged_entry *entry)
{
	struct fi_cq_err_entry failed = { 0 };
	ssize_t result = fi_cq_sread(cq, entry, 1, NULL, -1);

	if (result == -FI_EAVAIL)
		return fi_cq_readerr(cq, &failed, 0) == 1 ? -failed.prov_errno : -FI_EOTHER;
	return result == -FI_EOVERRUN ? -ENOMEM : (int)result;
}

static struct fi_cq_tagged_entry complete(void)
{
	struct fi_cq_tagged_entry entry;

	CHECK(STEP(read_entry(&entry)) == 1);
	return entry;
}

/* A message's tag is the seed of its bytes. */
static void swap(fi_addr_t peer, uint64_t tag, size_t len)
{
	POST(fi_trecv(endpoint, in, len, NULL, peer, tag, 0, NULL));
	POST(fi_tsend(endpoint, fill(out, len, tag), len, NULL, peer, tag, NULL));
	complete();
	complete();
	CHECK(holds(in, len, tag));
}

/* A rank's address is its number. */
static void join(void)
{
	open_domain();
	open_endpoint();
	enable();
	for (int i = 0; i < 2; i++)
		insert(i, i);
	if (!(trial->scenario->flags & COLD))
		swap(OTHER, 1000, SMALL);
}

/* ---- Scenarios ---- */

static bool listens_to_network(void)
{
	for (int fd = 0; fd < 128; fd++) {
		int listens = 0, family = AF_UNIX;

		getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(int) });
		getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(int) });
		if (listens && family != AF_UNIX)
			return true;
	}
	return false;
}

/* The endpoint finds a region and an address there already. A shortage must not cost it the network. */
static void objects(void)
{
	struct fi_info *again;

	TRY(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, NULL, &again));
	fi_freeinfo(again);
	open_domain();
	expose(out, KEY);
	open_endpoint();
	if (!strcmp(trial->transport, "tcp") &&
	    (!trial->struck || trial->target.fault->flags & SHORTAGE))
		CHECK(listens_to_network());
	insert(0, 0);
	enable();
	expose(in, KEY + 1);
	for (fi_addr_t addr = 1; addr < 20; addr++)
		insert(0, addr);
	swap(19, 1, SMALL);
	swap(0, 2, SMALL);
}

static void messages(void)
{
	swap(OTHER, 1, SMALL);
	swap(OTHER, 2, LARGE);
}

/* Each is discarded with one more receive pending, so it is a discard that needs more room. */
static void discards(void)
{
	struct fi_msg_tagged msg = { .addr = 0, .tag = 1 };
	struct fi_cq_tagged_entry entry;

	for (uint64_t i = 0; i < MANY && !rank; i++)
		POST(fi_tinjectdata(endpoint, NULL, 0, i, 1, 1));
	swap(OTHER, 2, SMALL);
	for (uint64_t i = 0; i < MANY && rank; i++) {
		POST(fi_trecv(endpoint, NULL, 0, NULL, FI_ADDR_UNSPEC, 999, 0, NULL));
		POST(fi_trecvmsg(endpoint, &msg, FI_PEEK | FI_DISCARD));
		entry = complete();
		CHECK(entry.data == i);
	}
}

/* Nothing is read until all have come, so their entries outnumber the spare ops. */
static void multi_receive(void)
{
	struct iovec iov = { in, 8 * MANY };

	if (!rank) {
		for (uint64_t i = 0; i < MANY; i++)
			POST(fi_injectdata(endpoint, fill(out, 8, i), 8, i, 1));
		swap(1, 1, SMALL);
		return;
	}
	STEP(fi_setopt(&endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){ 8 },
		       sizeof(size_t)));
	POST(fi_recvmsg(endpoint, &(struct fi_msg){ &iov, .iov_count = 1 }, FI_MULTI_RECV));
	while (fi_cntr_read(received) <= MANY && !fi_cntr_readerr(received))
		fi_cntr_wait(received, 1 + MANY, -1);
	/* Some entries may be missing, but the queue ends in an error. */
	while (fi_cntr_readerr(received))
		complete();
	for (uint64_t i = 0; i < MANY; i++) {
		struct fi_cq_tagged_entry entry = complete();

		CHECK(entry.data == i && holds(entry.buf, 8, i));
	}
	CHECK(complete().flags & FI_MULTI_RECV);
	swap(0, 1, SMALL);
}

/* The write has to wait for a send, and brings data for the target's queue. */
static void use_region(void)
{
	uint64_t ones[100], before[COUNT(ones)];

	POST(fi_writedata(endpoint, fill(out, LARGE, 2), LARGE, NULL, 5, 1, 0, KEY, NULL));
	complete();
	for (size_t i = 0; i < COUNT(ones); i++)
		ones[i] = 1;
	POST(fi_fetch_atomic(endpoint, ones, COUNT(ones), NULL, before, NULL, 1, 0, KEY, FI_UINT64,
			     FI_SUM, NULL));
	complete();
	CHECK(holds(before, sizeof(before), 2));
	POST(fi_read(endpoint, in, LARGE, NULL, 1, 0, KEY, NULL));
	complete();
	for (size_t i = 0; i < COUNT(ones); i++)
		CHECK(((uint64_t *)in)[i] == before[i] + 1);
	POST(fi_tinject(endpoint, NULL, 0, 1, 3));
}

static void own_region(void)
{
	static _Alignas(8) uint8_t region[LARGE];

	expose(region, KEY);
	POST(fi_trecv(endpoint, NULL, 0, NULL, 0, 3, 0, NULL));
	POST(fi_tinject(endpoint, NULL, 0, 0, 1));
	CHECK(complete().data == 5);
	CHECK(complete().tag == 3);
}

static void one_sided(void)
{
	if (rank) {
		own_region();
		return;
	}
	POST(fi_trecv(endpoint, NULL, 0, NULL, 1, 1, 0, NULL));
	complete();
	use_region();
}

static void collectives(void)
{
	struct fi_av_set_attr none = { .start_addr = FI_ADDR_NOTAVAIL },
			      all = { .flags = FI_UNIVERSE };
	struct fid_av_set *members, *everyone;
	uint32_t kind, mine = rank + 1, sum = 0;
	struct fi_eq_entry event;
	struct fid_mc *group;

	OPEN(members, fi_av_set(av, &none, &members, NULL));
	OPEN(everyone, fi_av_set(av, &all, &everyone, NULL));
	while (must_repeat(fi_av_set_union(members, everyone)))
		CHECK(fi_av_set_remove(members, 0) == -FI_EINVAL);
	OPEN(group, fi_join_collective(endpoint, FI_ADDR_NOTAVAIL, members, 0, &group, NULL));
	CHECK(fi_eq_sread(eq, &kind, &event, sizeof(event), -1, 0) > 0 && event.fid == &group->fid);
	POST(fi_allreduce(endpoint, &mine, 1, NULL, &sum, NULL, fi_mc_addr(group), FI_UINT32,
			  FI_SUM, 0, NULL));
	complete();
	CHECK(sum == 3);
}

const struct subject subject = {
	.name = "provider",
	.object = "libkcomm-fi",
	.leaves_no_message = true,
	.infallible = "eventfd_read kcomm_* pthread_cond_* strrchr strtoul ",
	.scenarios =
		(const struct scenario[]){
			{ "objects", objects, 1, JOINS, .attr_flags = KCOMM_PROGRESS_THREAD },
			{ "messages", messages, 2, .flags = COLD },
			{ "thread", messages, 2, .attr_flags = KCOMM_PROGRESS_THREAD },
			{ "discards", discards, .ranks = 2 },
			{ "multi_receive", multi_receive, .ranks = 2 },
			{ "rma", one_sided, .ranks = 2 },
			{ "collectives", collectives, .ranks = 2 },
			{ 0 },
		},
	.prepare = find_provider,
	.join = join,
	.leave = close_all,
};
