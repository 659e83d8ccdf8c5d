// SPDX-License-Identifier: MIT
/*
 * Makes a provider that needs nothing behave like those of real fabrics: it takes only buffers
 * that are registered as its mr_mode says, and has no descriptor to sleep on.
 */
#include <dlfcn.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include "carrier.h"

#define CALLED_AS(name) ((__typeof__(name) *)dlsym(dlopen("libfabric.so.1", RTLD_NOW), #name))

struct registered {
	struct fid_mr mr;
	const char *buf;
	size_t len;
	uint64_t access;
	bool bound;
	bool enabled;
};

unsigned strict_regions;
static int mode;
static uint64_t last_key;

/* The provider's own tables, and the copies that stand in for them. */
static struct {
	struct fi_ops_fabric fabric;
	struct fi_ops_domain domain;
	struct fi_ops_msg msg;
	struct fi_ops_tagged tagged;
} real, mock;

void be_strict(int mr_mode)
{
	mode = mr_mode;
}

/* ---- Memory ---- */

static int close_mr(struct fid *fid)
{
	strict_regions--;
	free(fid);
	return 0;
}

static int bind_mr(struct fid *fid, struct fid *to, uint64_t flags)
{
	CHECK(mode & FI_MR_ENDPOINT && to->fclass == FI_CLASS_EP);
	((struct registered *)fid)->bound = true;
	return 0;
}

static int control_mr(struct fid *fid, int command, void *arg)
{
	CHECK(command == FI_ENABLE && ((struct registered *)fid)->bound);
	((struct registered *)fid)->enabled = true;
	return 0;
}

static int register_mr(struct fid *domain, const void *buf, size_t len, uint64_t access,
		       uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
		       void *context)
{
	static struct fi_ops ops = {
		.size = sizeof(ops), .close = close_mr, .bind = bind_mr, .control = control_mr
	};
	struct registered *region = malloc(sizeof(*region));

	CHECK(region);
	CHECK(mode & FI_MR_PROV_KEY || key > last_key);
	EQ(access & (FI_REMOTE_READ | FI_REMOTE_WRITE), 0);
	*region = (struct registered){ .mr = { .fid.ops = &ops, .mem_desc = region },
				       .buf = buf,
				       .len = len,
				       .access = access,
				       .enabled = !(mode & FI_MR_ENDPOINT) };
	last_key = key;
	strict_regions++;
	*mr = &region->mr;
	return 0;
}

static void check_buffer(const char *buf, size_t len, const struct registered *region,
			 uint64_t access, void *context)
{
	CHECK(region && region->enabled && region->access & access);
	CHECK(buf >= region->buf && buf + len <= region->buf + region->len);
	/* With FI_CONTEXT2 these bytes are the provider's. */
	memset(context, POISON, sizeof(struct fi_context2));
}

/* ---- Transfers ---- */

static ssize_t strict_send(struct fid_ep *at, const void *buf, size_t len, void *desc,
			   fi_addr_t peer, void *context)
{
	check_buffer(buf, len, desc, FI_SEND, context);
	return real.msg.send(at, buf, len, NULL, peer, context);
}

static ssize_t strict_recv(struct fid_ep *at, void *buf, size_t len, void *desc, fi_addr_t peer,
			   void *context)
{
	check_buffer(buf, len, desc, FI_RECV, context);
	return real.msg.recv(at, buf, len, NULL, peer, context);
}

static ssize_t strict_tsend(struct fid_ep *at, const void *buf, size_t len, void *desc,
			    fi_addr_t peer, uint64_t tag, void *context)
{
	check_buffer(buf, len, desc, FI_SEND, context);
	return real.tagged.send(at, buf, len, NULL, peer, tag, context);
}

static ssize_t strict_trecv(struct fid_ep *at, void *buf, size_t len, void *desc, fi_addr_t peer,
			    uint64_t tag, uint64_t ignore, void *context)
{
	check_buffer(buf, len, desc, FI_RECV, context);
	return real.tagged.recv(at, buf, len, NULL, peer, tag, ignore, context);
}

/* ---- Objects. The provider itself is never shown the mode. ---- */

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened,
			 void *context)
{
	int error;

	info->domain_attr->mr_mode = 0;
	error = real.domain.endpoint(domain, info, opened, context);
	info->domain_attr->mr_mode = mode;
	OK(error);
	mock.msg = real.msg = *(*opened)->msg;
	mock.msg.send = strict_send;
	mock.msg.recv = strict_recv;
	(*opened)->msg = &mock.msg;
	mock.tagged = real.tagged = *(*opened)->tagged;
	mock.tagged.send = strict_tsend;
	mock.tagged.recv = strict_trecv;
	(*opened)->tagged = &mock.tagged;
	return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		      void *context)
{
	return attr->wait_obj == FI_WAIT_NONE ? real.domain.cq_open(domain, attr, cq, context) :
						-FI_ENOSYS;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened,
		       void *context)
{
	static struct fi_ops_mr mr_ops = { .size = sizeof(mr_ops), .reg = register_mr };

	OK(real.fabric.domain(fabric, info, opened, context));
	mock.domain = real.domain = *(*opened)->ops;
	mock.domain.endpoint = open_endpoint;
	mock.domain.cq_open = open_queue;
	(*opened)->ops = &mock.domain;
	(*opened)->mr = &mr_ops;
	info->domain_attr->mr_mode = mode;
	return 0;
}

/* A layered provider calls this too, for the fabric below it. */
int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static _Thread_local unsigned depth;
	int error;

	depth++;
	error = CALLED_AS(fi_fabric)(attr, fabric, context);
	if (--depth || error || !mode)
		return error;
	mock.fabric = real.fabric = *(*fabric)->ops;
	mock.fabric.domain = open_domain;
	(*fabric)->ops = &mock.fabric;
	return 0;
}
