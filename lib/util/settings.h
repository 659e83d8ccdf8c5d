/* SPDX-License-Identifier: MIT */
/* The KCOMM_* variables, parsed. */
#ifndef KC_UTIL_SETTINGS_H
#define KC_UTIL_SETTINGS_H

#include "util/base.h"

enum kc_transport_id {
	KC_TRANSPORT_SHM,
	KC_TRANSPORT_OFI,
	KC_TRANSPORT_UCX,
	KC_TRANSPORT_VERBS,
	KC_TRANSPORT_TCP,
	KC_TRANSPORT_COUNT
};

enum kc_module_use { KC_MODULE_AUTO, KC_MODULE_OFF, KC_MODULE_REQUIRE };
enum kc_copy_choice { KC_COPY_AUTO, KC_COPY_CACHED, KC_COPY_STREAMING };
enum kc_large_choice { KC_LARGE_AUTO, KC_LARGE_MAPPED, KC_LARGE_PIPELINED, KC_LARGE_CMA };

static const char *const kc_transport_names[] = { "shm", "ofi", "ucx", "verbs", "tcp", NULL };

#define KC_NAMES_LEN 128

/* Names from a fixed set, in the user's order, each at most once. */
struct kc_choices {
	unsigned count;
	uint8_t items[8];
};

struct kc_verbs_settings {
	char devices[KC_NAMES_LEN]; /* KCOMM_VERBS_DEVICES, with commas and no spaces */
	size_t pool; /* KCOMM_VERBS_POOL */
	size_t packet; /* KCOMM_VERBS_PACKET */
	size_t inline_max; /* KCOMM_VERBS_INLINE */
	size_t rdma_min; /* KCOMM_VERBS_RDMA_MIN */
	size_t send_depth; /* KCOMM_VERBS_SEND_DEPTH */
	size_t receive_depth; /* KCOMM_VERBS_RECEIVE_DEPTH */
	bool immediate; /* KCOMM_VERBS_IMMEDIATE */
};

struct kc_settings {
	struct kc_choices transports; /* KCOMM_TRANSPORTS, of enum kc_transport_id */
	unsigned module; /* KCOMM_MODULE, an enum kc_module_use */
	unsigned log; /* KCOMM_LOG, an enum kcomm_log_level */
	unsigned copy; /* KCOMM_COPY, an enum kc_copy_choice */
	unsigned large; /* KCOMM_LARGE, an enum kc_large_choice */
	bool cma; /* KCOMM_CMA */
	bool poller; /* KCOMM_POLLER */
	size_t pin_cache; /* KCOMM_PIN_CACHE */
	size_t unexpected_max; /* KCOMM_UNEXPECTED_MAX */
	int64_t spin_ns; /* KCOMM_SPIN */
	int64_t linger_ns; /* KCOMM_LINGER */
	int64_t join_timeout_ns; /* KCOMM_JOIN_TIMEOUT */
	char interfaces[KC_NAMES_LEN]; /* KCOMM_INTERFACES, with commas and no spaces */
	int64_t link_timeout_ns; /* KCOMM_LINK_TIMEOUT */
	struct kc_verbs_settings verbs;
	char ofi_provider[KC_NAMES_LEN]; /* KCOMM_OFI_PROVIDER, with commas and no spaces */
};

#define KC_VERBS_DEPTH_MIN 32
#define KC_UNEXPECTED_MIN (256 * KC_KIB)

/* Reads the environment and sets the log level. A bad value is -EINVAL, naming the variable. */
int kc_settings_read(struct kc_settings *settings);
/* Logs a warning, with the likeliest name, for each unknown KCOMM_* variable; once a process. */
void kc_settings_warn_unknown(void);

#endif
