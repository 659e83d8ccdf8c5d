// SPDX-License-Identifier: MIT
/* kcommctl peers: the path to each peer, and why the faster ones are closed. */
#include <string.h>

#include "module.h"
#include "util/settings.h"

static const struct column columns[] = {
	ENDPOINT_COLUMNS,	{ "peer", NUMBER },
	{ "peer_pid", NUMBER }, { "state", TEXT },
	{ "transport", TEXT },	{ "stores", TEXT },
	{ "mapping", TEXT },	{ "cma", TEXT },
	{ "module", TEXT },	{ 0 },
};

static const char *const states[] = {
	[KC_STATUS_LIVE] = "live",
	[KC_STATUS_CLOSED] = "closed",
	[KC_STATUS_DEAD] = "dead",
};

static const char *describe_cma(int error)
{
	switch (error) {
	case 0:
		return "open";
	case ENOTSUP:
		return "turned off by KCOMM_CMA";
	case ESRCH:
		return "in another PID namespace";
	case EPERM:
		return "no ptrace right";
	case ENOSYS:
		return "blocked by seccomp or not in the kernel";
	default:
		return strerror(error);
	}
}

static const char *describe_module(const struct kc_status_page *page,
				   const struct kc_status_peer *peer)
{
	if (peer->host == KC_STATUS_MODULE)
		return "in use";
	return module_trouble(page->context ? peer->module_error ?: ENODEV : page->module_error);
}

static void add_peer(json_t *rows, const struct endpoints *endpoints,
		     const struct endpoint *endpoint, int index)
{
	const struct kc_status_peer *peer = &endpoint->page.peers[index];
	const struct endpoint *other = find_peer(endpoints, endpoint, index);
	json_t *row = add_endpoint_row(rows, endpoint);

	set_number(row, "peer", index);
	set_number_if(row, "peer_pid", other, other ? other->pid : 0);
	set_text(row, "state", NAME_OF(states, peer->state));
	set_text(row, "transport", NAME_OF(kc_transport_names, peer->transport));
	/* The other paths exist only within a node. */
	if (peer->transport != KC_TRANSPORT_SHM)
		return;
	set_text(row, "stores", peer->streaming ? "streaming" : "cached");
	set_text(row, "mapping", peer->map_error ? strerror(peer->map_error) : "open");
	set_text(row, "cma", describe_cma(peer->cma_error));
	set_text(row, "module", describe_module(&endpoint->page, peer));
}

static int run(const struct options *options)
{
	struct endpoints endpoints = find_endpoints(options);
	json_t *rows = json_array();

	for_each_selected(endpoint, &endpoints)
		for (uint32_t i = 0; i < endpoint->page.peer_rows; i++) {
			const struct kc_status_peer *peer = &endpoint->page.peers[i];

			if (peer->state != KC_STATUS_UNUSED && peer->id != endpoint->page.id)
				add_peer(rows, &endpoints, endpoint, (int)i);
		}
	free(endpoints.list);
	return report(options, "peers", columns, rows);
}

const struct command peers_command = {
	.name = "peers",
	.summary = "the path to each peer in contact, and why not a faster one",
	.details =
		"Large data can always go through shared buffers, written with STORES. The paths\n"
		"with one copy are MAPPING (of kcomm_alloc() memory), CMA (process_vm_readv) and\n"
		"MODULE. Each is open until it has been refused, and then shows the reason.",
	.example = "kcommctl peers --pid 4242",
	.takes = "pja",
	.run = run,
};
