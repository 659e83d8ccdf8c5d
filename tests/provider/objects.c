// SPDX-License-Identifier: MIT
/* What is offered and to whom; address vectors; and the lives of objects. */
#include "support.h"

static bool is_offered(const struct fi_info *hints)
{
	struct fi_info *list = NULL;
	bool found = false;

	fi_getinfo(API, NULL, NULL, 0, hints, &list);
	for (struct fi_info *info = list; info; info = info->next)
		found |= strstr(info->fabric_attr->prov_name, "kcomm") != NULL;
	fi_freeinfo(list);
	return found;
}

/* libfabric reads its path once, so without it the provider is as if it were installed. */
TEST(info, is_offered_only_on_request)
{
	const char *variables[] = { "FI_PROVIDER", "OMPI_MCA_mtl_ofi_provider_include",
				    "OMPI_MCA_opal_common_ofi_provider_include" };
	struct fi_info *hints = new_hints();

	CU_ASSERT(is_offered(NULL));
	setenv("FI_PROVIDER_PATH", "/elsewhere", 1);
	CU_ASSERT(!is_offered(NULL));
	unsetenv("FI_PROVIDER_PATH");
	CU_ASSERT(!is_offered(NULL));
	CU_ASSERT(is_offered(hints));
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		setenv(variables[i], "tcp,KComm", 1);
		CU_ASSERT(is_offered(NULL));
		setenv(variables[i], "kcommx,tcp", 1);
		CU_ASSERT(!is_offered(NULL));
	}
	fi_freeinfo(hints);
}

#define REFUSES(field, value)                        \
	do {                                         \
		struct fi_info *hints = new_hints(); \
		hints->field = (value);              \
		CU_ASSERT(!is_offered(hints));       \
		fi_freeinfo(hints);                  \
	} while (0)

TEST(info, refuses_what_it_lacks)
{
	REFUSES(ep_attr->type, FI_EP_MSG);
	REFUSES(ep_attr->type, FI_EP_DGRAM);
	REFUSES(caps, FI_RMA | FI_RMA_EVENT);
	REFUSES(caps, FI_MSG | FI_HMEM);
	REFUSES(caps, FI_MSG | FI_FENCE);
	REFUSES(caps, FI_MSG | FI_TRIGGER);
	REFUSES(addr_format, FI_SOCKADDR_IN);
	REFUSES(tx_attr->inject_size, KCOMM_EAGER_LEN + 1);
	REFUSES(tx_attr->iov_limit, 5);
	REFUSES(rx_attr->comp_order, FI_ORDER_SAS);
	REFUSES(ep_attr->rx_ctx_cnt, FI_SHARED_CONTEXT);
	REFUSES(domain_attr->cq_data_size, 9);
}

TEST(info, grants_what_was_asked)
{
	struct fi_info *hints = new_hints(), *info;

	hints->caps = FI_TAGGED;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->av_type = FI_AV_MAP;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR;
	OK(fi_getinfo(API, NULL, NULL, 0, hints, &info));
	EQ(info->caps, FI_TAGGED | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
	EQ(info->tx_attr->msg_order, FI_ORDER_SAS);
	EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
	EQ(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
	EQ(info->domain_attr->av_type, FI_AV_MAP);
	EQ(info->domain_attr->mr_mode | info->mode, 0);
	EQ(info->next, NULL);
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

TEST(av, inserts_looks_up_and_removes)
{
	char addresses[3][KCOMM_ADDRESS_LEN] = { 0 }, found[KCOMM_ADDRESS_LEN], text[8];
	size_t len = sizeof(found);
	fi_addr_t addrs[3];
	int errors[3];

	open_sides((struct wishes){ .strangers = true });
	memcpy(addresses[0], c->address, KCOMM_ADDRESS_LEN);
	memcpy(addresses[2], b->address, KCOMM_ADDRESS_LEN);
	EQ(fi_av_insert(a->av, addresses, 3, addrs, FI_SYNC_ERR, errors), 2);
	CU_ASSERT(addrs[0] == 0 && addrs[1] == FI_ADDR_NOTAVAIL && addrs[2] == 1);
	CU_ASSERT(!errors[0] && errors[1] == FI_EINVAL && !errors[2]);
	OK(fi_av_lookup(a->av, 1, found, &len));
	OK(memcmp(found, b->address, sizeof(found)));
	len = sizeof(text);
	OK(strcmp(fi_av_straddr(a->av, found, text, &len), "kcomm:/"));
	EQ(len, sizeof("kcomm://12345678"));

	POST(fi_inject(a->ep, "1", 1, 1));
	OK(fi_av_remove(a->av, &addrs[2], 1, 0));
	EQ(fi_inject(a->ep, "x", 1, 1), -FI_EINVAL);
	EQ(fi_inject(a->ep, "x", 1, FI_ADDR_UNSPEC), -FI_EINVAL);
	EQ(fi_av_remove(a->av, &addrs[2], 1, 0), -FI_EINVAL);
	EQ(fi_av_insert(a->av, b->address, 1, addrs, 0, NULL), 1);
	POST(fi_inject(a->ep, "2", 1, addrs[0]));
	for (int want = '1'; want <= '2'; want++) {
		OK(fi_recv(b->ep, text, 1, NULL, FI_ADDR_UNSPEC, NULL));
		expect(b->rx, NULL);
		EQ(*text, want);
	}
}

TEST(av, a_stranger_is_matched_once_inserted)
{
	struct fi_cq_tagged_entry entry;
	fi_addr_t source = 0;
	char byte;

	open_sides((struct wishes){ .strangers = true });
	EQ(fi_av_insert(a->av, b->address, 1, NULL, 0, NULL), 1);
	POST(fi_tinject(a->ep, "1", 1, 0, 7));
	POST(fi_tinject(a->ep, "2", 1, 0, 7));
	OK(fi_trecv(b->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, 7, 0, NULL));
	while (fi_cq_readfrom(b->rx, &entry, 1, &source) == -FI_EAGAIN)
		drive();
	EQ(source, FI_ADDR_NOTAVAIL);
	EQ(fi_av_insert(b->av, c->address, 1, NULL, 0, NULL), 1);
	EQ(fi_av_insert(b->av, a->address, 1, NULL, 0, NULL), 1);
	OK(fi_trecv(b->ep, &byte, 1, NULL, 1, 7, 0, NULL));
	while (fi_cq_readfrom(b->rx, &entry, 1, &source) == -FI_EAGAIN)
		drive();
	EQ(source, 1);
	EQ(byte, '2');
}

TEST(objects, close_only_in_order)
{
	struct fi_av_attr named = { .name = "shared", .flags = FI_READ };
	struct fid_av *av;
	char byte;

	open_sides((struct wishes){ 0 });
	EQ(fi_av_open(a->domain, &named, &av, NULL), -FI_ENOSYS);
	EQ(fi_ep_bind(a->ep, &a->rx->fid, FI_RECV), -FI_EINVAL);
	EQ(fi_ep_bind(a->ep, &b->av->fid, 0), -FI_EDOMAIN);
	OK(fi_recv(a->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &byte));
	EQ(fi_close(&a->fabric->fid), -FI_EBUSY);
	EQ(fi_close(&a->domain->fid), -FI_EBUSY);
	EQ(fi_close(&a->av->fid), -FI_EBUSY);
	EQ(fi_close(&a->rx->fid), -FI_EBUSY);
	EQ(fi_close(&a->sent->fid), -FI_EBUSY);
	EQ(fi_close(&a->eq->fid), -FI_EBUSY);
	close_side(a);
}

TEST(objects, a_peer_that_leaves_fails_only_what_names_it)
{
	char named, any;

	open_sides((struct wishes){ 0 });
	OK(fi_recv(a->ep, &any, 1, NULL, FI_ADDR_UNSPEC, &any));
	OK(fi_trecv(a->ep, &named, 1, NULL, B, 0, 0, &named));
	settle();
	close_side(b);
	expect_error(a->rx, &named, FI_ECONNRESET);
	EQ(fi_inject(a->ep, "x", 1, B), -FI_ECONNRESET);
	OK(fi_av_remove(a->av, &(fi_addr_t){ B }, 1, 0));
	POST(fi_inject(c->ep, "c", 1, A));
	expect(a->rx, &any);
	EQ(any, 'c');
}
