// SPDX-License-Identifier: MIT
/*
 * Loads networks. Left alone, libfabric and UCX install signal handlers, patch the allocator and
 * print, partly from their constructors. Only the environment can stop that, so it holds a few
 * more variables while such a library is loaded and opened.
 */
#include "transport/load.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "transport/fabrics.h"
#include "util/plugin.h"

#define MANNERS_MAX 10
#define RXM_BUFFER 17408

#define QUOTE(text) #text
#define ASSIGN(name, number) (name "=" QUOTE(number))

_Static_assert(KC_TCP_BODY_MAX <= RXM_BUFFER, "a carrier's message fits a buffer of ofi_rxm's");

static const char *const manners[KC_TRANSPORT_COUNT][MANNERS_MAX] = {
	[KC_TRANSPORT_OFI] = {
		"IPATH_NO_BACKTRACE=1",
		"FI_MR_CACHE_MONITOR=disabled",
		"FI_MR_CACHE_MAX_COUNT=0",
		/* Or ofi_rxm keeps the connection of a peer that is gone, and goes on reading it. */
		"FI_AV_REMOVE_CLEANUP=1",
		/* Or it crashes if a message is waiting on a connection that it closes. */
		"FI_OFI_RXM_USE_SRX=1",
		"FI_OFI_RXM_MSG_RX_SIZE=512",
		/* Counts over TCP only, where closing one in mid-rendezvous crashes it too. */
		"FI_OFI_RXM_EAGER_LIMIT=16777216",
		/* Over verbs, so does a packet in segments or by rendezvous: each must fit a buffer. */
		"FI_OFI_RXM_SAR_LIMIT=0",
		ASSIGN("FI_OFI_RXM_BUFFER_SIZE", RXM_BUFFER),
	},
	[KC_TRANSPORT_UCX] = {
		"UCX_HANDLE_ERRORS=none",
		"UCX_DEBUG_SIGNO=0",
		"UCX_MEM_EVENTS=no",
		"UCX_LOG_LEVEL=fatal",
	},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* An environment with room for the manners. None is freed: another thread may be reading it. */
static char **roomy;

/* libfabric takes long to load, and has providers for networks that verbs and tcp serve better. */
static bool is_ofi_wanted(const struct kc_settings *settings)
{
	const struct kc_choices *allowed = &settings->transports;
	unsigned last = allowed->count - 1;

	if (allowed->items[last] == KC_TRANSPORT_SHM)
		last--;
	return allowed->items[last] == KC_TRANSPORT_OFI ||
	       strcasecmp(settings->ofi_provider, "auto") != 0 || kc_fabric_providers();
}

static bool is_set(const char *assignment)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (!strncmp(*variable, assignment, strcspn(assignment, "=") + 1))
			return true;
	return false;
}

/* The user's own values stand. setenv() could free the array under another thread's getenv(). */
static int add_manners(enum kc_transport_id id)
{
	size_t count = 0;

	while (environ && environ[count])
		count++;
	if (!roomy || environ != roomy) {
		char **copy = calloc(count + MANNERS_MAX, sizeof(*copy));

		if (!copy)
			return kc_fail_errno("copy the environment");
		for (size_t i = 0; i < count; i++)
			copy[i] = environ[i];
		roomy = copy;
		kc_store_release(&environ, copy);
	}
	for (const char *const *manner = manners[id]; *manner; manner++) {
		if (is_set(*manner))
			continue;
		roomy[count + 1] = NULL;
		kc_store_release(&roomy[count], (char *)*manner);
		count++;
	}
	return 0;
}

/* What the library has set meanwhile stays. */
static void remove_manners(enum kc_transport_id id)
{
	char **kept = environ;

	for (char **variable = environ; *variable; variable++) {
		bool ours = false;

		for (const char *const *manner = manners[id]; *manner; manner++)
			ours |= *variable == *manner;
		if (!ours && kept++ != variable)
			kept[-1] = *variable;
	}
	if (*kept)
		*kept = NULL;
}

static int load(enum kc_transport_id id, struct kc_transport_config config,
		struct kc_transport **transport)
{
	const struct kc_network_plugin *plugin;
	int err = kc_plugin_load(kc_transport_names[id], (const void **)&plugin);

	if (!err && kc_network_needs_tcp(id))
		err = kc_plugin_load("tcp", (const void **)&config.tcp);
	return err ? err : plugin->open(&config, transport);
}

int kc_network_load(enum kc_transport_id id, const struct kc_transport_config *config,
		    struct kc_transport **transport)
{
	int err;

	if (id == KC_TRANSPORT_OFI && !is_ofi_wanted(config->settings))
		return kc_fail(
			-ENODEV,
			"there is no Slingshot, EFA or Omni-Path adapter, and KCOMM_OFI_PROVIDER names no provider");
	if (!manners[id][0])
		return load(id, *config, transport);
	pthread_mutex_lock(&lock);
	err = add_manners(id);
	if (!err) {
		err = load(id, *config, transport);
		remove_manners(id);
	}
	pthread_mutex_unlock(&lock);
	return err;
}
