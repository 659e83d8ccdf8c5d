/* SPDX-License-Identifier: MIT */
/* What the provider's tests share. A test drives all of its endpoints from one process. */
#ifndef KC_TESTS_PROVIDER_SUPPORT_H
#define KC_TESTS_PROVIDER_SUPPORT_H

#include "../unit/unit.h"

#include <rdma/fi_collective.h>
#include <rdma/fi_tagged.h>

#define SIDES 3
#define LARGE (KC_MIB + 3)
#define API FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)

/* Each ends the test if it does not hold. */
#define EQ(got, want) CU_ASSERT_FATAL(is_equal((int64_t)(got), (int64_t)(want)) && #got)
#define OK(call) EQ(call, 0)
/* Posts, driving all sides for as long as the answer is to try again. */
#define POST(call)                                       \
	do {                                             \
		ssize_t result_;                         \
		while ((result_ = (call)) == -FI_EAGAIN) \
			drive();                         \
		EQ(result_, 0);                          \
	} while (0)

/* Side i is at address i of every vector. */
extern struct side {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_ep *ep;
	struct fid_eq *eq;
	struct fid_cq *tx;
	struct fid_cq *rx;
	struct fid_cntr *sent; /* sends, reads and writes */
	struct fid_cntr *received;
	char address[KCOMM_ADDRESS_LEN];
} sides[SIDES], *const a, *const b, *const c;

enum { A, B, C };

/* Zeros are an endpoint with every capability, no lock and no thread. */
struct wishes {
	uint64_t order;
	uint64_t bind_flags;
	enum fi_threading threading;
	enum fi_progress progress;
	bool strangers; /* nobody's address is inserted */
};

bool is_equal(int64_t got, int64_t want);
struct fi_info *new_hints(void);
void open_sides(struct wishes wishes);
void close_side(struct side *side);
/* Progresses every open side once, and takes no entry. */
void drive(void);
/* For long enough that all that can happen has. */
void settle(void);

/* The next entry, which must be a success with this context. */
struct fi_cq_tagged_entry expect(struct fid_cq *cq, void *context);
struct fi_cq_err_entry expect_error(struct fid_cq *cq, void *context, int error);
void expect_nothing(struct fid_cq *cq);

/* Buffers that last until the test ends. */
void *zeros(size_t len);
void *pattern(size_t len, unsigned seed);
bool has_pattern(const void *buf, size_t len, unsigned seed);
int64_t clock_ms(clockid_t clock);

#endif
