// SPDX-License-Identifier: MIT
/* Opens and closes endpoints, and disowns them in a forked child. */
#include <stdlib.h>

#include "core/address.h"
#include "core/device.h"
#include "core/network.h"
#include "core/pins.h"
#include "core/wait.h"

static pthread_mutex_t endpoints_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kc_list endpoints = { &endpoints, &endpoints };

static void lock_endpoints(void)
{
	pthread_mutex_lock(&endpoints_lock);
}

static void unlock_endpoints(void)
{
	pthread_mutex_unlock(&endpoints_lock);
}

static void set_mode(struct kcomm_ep *ep, unsigned mode)
{
	ep->mode |= mode;
	ep->fast_peers = 0;
}

/* The child has neither their descriptors nor their queues. */
static void disown_endpoints(void)
{
	struct kcomm_ep *ep;

	kc_list_for_each(ep, &endpoints, of_process)
		set_mode(ep, KC_FORKED);
	unlock_endpoints();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
	pthread_atfork(lock_endpoints, unlock_endpoints, disown_endpoints);
}

int kc_attr_read(struct kcomm_attr *attr, const struct kcomm_attr *given)
{
	size_t size = given && given->size ? given->size : sizeof(*attr);

	*attr = (struct kcomm_attr){ 0 };
	if (!given)
		return 0;
	if (size < sizeof(*attr) || size > 4 * KC_KIB)
		return kc_fail(-EINVAL, "attr.size is %zu; set it to sizeof(struct kcomm_attr)",
			       size);
	for (size_t at = sizeof(*attr); at < size; at++)
		if (((const char *)given)[at])
			return kc_fail(
				-EINVAL,
				"attr.size takes in a field that is set, and unknown to kcomm %s",
				kcomm_version());
	if (given->flags & ~(KCOMM_THREAD_SAFE | KCOMM_PROGRESS_THREAD | KCOMM_NETWORK))
		return kc_fail(-EINVAL, "attr.flags is %#x, which has unknown bits", given->flags);
	if (given->unexpected_max && given->unexpected_max < KC_UNEXPECTED_MIN)
		return kc_fail(-EINVAL, "attr.unexpected_max is %zu; the least is %zu",
			       given->unexpected_max, KC_UNEXPECTED_MIN);
	*attr = *given;
	return 0;
}

static struct kcomm_ep *allocate(const struct kcomm_attr *attr)
{
	/* Lines of its own, so that endpoints on other threads share none with it. */
	struct kcomm_ep *ep = aligned_alloc(2 * KC_LINE, kc_round_up(sizeof(*ep), 2 * KC_LINE));

	if (!ep)
		return NULL;
	memset(ep, 0, sizeof(*ep));
	ep->attr = *attr;
	ep->mode = attr->flags & (KCOMM_THREAD_SAFE | KCOMM_PROGRESS_THREAD) ? KC_SHARED : 0;
	ep->epoll_fd = ep->wake_fd = ep->timer_fd = ep->status_fd = -1;
	ep->until_tick = KC_TICK_POLLS;
	ep->patience = 1;
	kc_list_init(&ep->works.busy);
	kc_list_init(&ep->network.readable);
	kc_list_init(&ep->network.done);
	kc_list_init(&ep->filling);
	kc_list_init(&ep->commanding);
	kc_list_init(&ep->holding);
	kc_list_init(&ep->cqs);
	kc_list_init(&ep->upper.notices);
	kc_list_init(&ep->counters);
	kc_peers_init(&ep->peers);
	kc_match_init(&ep->match, &ep->peers);
	kc_am_init(ep);
	kc_devices_init(&ep->devices);
	kc_heap_init(&ep->heap);
	lock_endpoints();
	kc_list_append(&endpoints, &ep->of_process);
	unlock_endpoints();
	return ep;
}

static int read_settings(struct kcomm_ep *ep)
{
	int err = kc_settings_read(&ep->settings);

	if (ep->attr.linger_ns)
		ep->settings.linger_ns = ep->attr.linger_ns;
	if (ep->attr.unexpected_max)
		ep->settings.unexpected_max = ep->attr.unexpected_max;
	ep->match.slack = ep->settings.unexpected_max / 256;
	return err;
}

static int open_transports(struct kcomm_ep *ep)
{
	struct kc_transport_config config = { .upcalls = &kc_upcalls,
					      .core = ep,
					      .settings = &ep->settings,
					      .address = &ep->address,
					      .status = ep->status,
					      .epoll_fd = ep->epoll_fd };
	int err = kc_shm_open(&ep->shm, &config);

	if (err)
		return err;
	ep->transports[ep->transport_count++] = &ep->shm.transport;
	kc_address_seal(&ep->address);
	return 0;
}

int kc_ep_create(const struct kcomm_attr *attr, struct kcomm_ep **out)
{
	struct kcomm_ep *ep = allocate(attr);
	int err;

	if (!ep)
		return kc_fail_errno("allocate an endpoint");
	err = read_settings(ep);
	if (!err)
		err = kc_address_create(&ep->address, &ep->settings);
	if (!err)
		err = kc_status_open(ep);
	if (!err)
		err = kc_sleep_open(ep);
	if (!err)
		err = open_transports(ep);
	if (!err)
		err = kc_pins_open(ep);
	if (err)
		kc_ep_destroy(ep);
	else
		*out = ep;
	return err;
}

int kc_ep_start(struct kcomm_ep *ep, const struct kc_address *addresses, int rank, int ranks)
{
	for (int i = 0; i < ranks; i++) {
		int index = kc_peers_add(ep, &addresses[i]);

		if (index < 0)
			return kc_fail(index, "rank %d: %s", i, kcomm_last_error());
		if (index != i)
			return kc_fail(-EINVAL, "ranks %d and %d gave the same address", index, i);
		if (kc_same_node(&addresses[i], &ep->address)) {
			ep->local_rank += i < rank;
			ep->local_ranks++;
		}
	}
	if (addresses[rank].name.id != ep->address.name.id)
		return kc_fail(-EINVAL, "the gathered addresses are not in rank order");
	ep->rank = ep->status->rank = rank;
	ep->ranks = ep->status->ranks = ranks;
	ep->status->job = ep->in_job ? addresses[0].name.id : 0;
	kc_store_release(&ep->status->magic, KC_STATUS_MAGIC);
	kc_log(KCOMM_LOG_DEBUG, "this is rank %d of %d, with %d on its node", rank, ranks,
	       ep->local_ranks);
	if (!rank)
		kc_settings_warn_unknown();
	return ep->attr.flags & KCOMM_PROGRESS_THREAD ? kc_thread_start(ep) : 0;
}

void kc_ep_destroy(struct kcomm_ep *ep)
{
	lock_endpoints();
	kc_list_remove(&ep->of_process);
	unlock_endpoints();
	if (ep->upper.ops)
		ep->upper.ops->release(ep);
	kc_notices_release(ep);
	kc_peers_release(ep);
	kc_devices_release(ep);
	kc_regions_release(ep);
	kc_pins_close(ep);
	for (unsigned i = 0; i < ep->transport_count; i++)
		ep->transports[i]->ops->close(ep->transports[i]);
	kc_heap_release(&ep->heap);
	kc_cq_free_all(ep);
	kc_counter_free_all(ep);
	kc_free_spare_reqs(ep);
	kc_messages_free_spare(ep);
	kc_works_release(&ep->works);
	kc_ids_release(&ep->claims);
	kc_match_release(&ep->match);
	kc_sleep_close(ep);
	kc_status_close(ep);
	free(ep);
}

int kcomm_open(const struct kcomm_attr *given, struct kcomm_ep **out)
{
	struct kcomm_attr attr;
	struct kcomm_ep *ep;
	int err = out ? kc_attr_read(&attr, given) : kc_fail_null("ep");

	if (!err)
		err = kc_ep_create(&attr, &ep);
	if (err)
		return err;
	if (attr.flags & KCOMM_NETWORK)
		err = kc_network_open(ep, KC_ANY_NODE);
	else if (!(ep->address.flags & KC_ADDRESS_SHM))
		err = kc_network_open(ep, KC_THIS_NODE);
	/* Its peers may all be on this node, and must not pay for those that never come. */
	ep->network.polled = false;
	if (!err)
		err = kc_ep_start(ep, &ep->address, 0, 1);
	if (err)
		kc_ep_destroy(ep);
	else
		*out = ep;
	return err;
}

int kcomm_rank(const struct kcomm_ep *ep)
{
	return ep ? ep->rank : kc_fail_null("ep");
}

int kcomm_size(const struct kcomm_ep *ep)
{
	return ep ? ep->ranks : kc_fail_null("ep");
}

int kcomm_local_rank(const struct kcomm_ep *ep)
{
	return ep ? ep->local_rank : kc_fail_null("ep");
}

int kcomm_local_size(const struct kcomm_ep *ep)
{
	return ep ? ep->local_ranks : kc_fail_null("ep");
}

/* ---- Finalizing ---- */

static void cancel_receive(struct kc_req *req, void *ep)
{
	kc_recv_fail(ep, req, req->status.peer, -ECANCELED);
}

static void stop_receiving(struct kcomm_ep *ep)
{
	struct kc_work *work;

	set_mode(ep, KC_CLOSING);
	ep->attr.on_peer = NULL;
	while (!kc_list_empty(&ep->peers.joined))
		kc_list_remove(ep->peers.joined.next);
	for (unsigned id = 0; id < KCOMM_AM_IDS; id++)
		ep->am[id].handler = NULL;
	kc_gates_cancel(ep, true);
	kc_match_each(&ep->match, SIZE_MAX, cancel_receive, ep);
	for (unsigned i = 0; i < ep->peers.count; i++) {
		struct kc_peer *peer = ep->peers.peers[i];

		if (!peer)
			continue;
		kc_messages_drop(ep, peer);
		kc_list_for_each(work, &peer->incoming, of_peer)
			if (work->req)
				kc_transfer_abort(ep, work, -ECANCELED);
		kc_flush_tally(peer);
	}
}

static bool all_sent(void *ep)
{
	return !((struct kcomm_ep *)ep)->works.unfinished;
}

static void say_goodbye(struct kcomm_ep *ep)
{
	struct kc_peer *peer;

	/* Ranks that it never met, and links still in the backlog, would take this for a death. */
	for (int rank = 0; rank < ep->ranks; rank++)
		if (rank != ep->rank && kc_peer_is_local(ep, rank))
			kc_peer_get(ep, rank, &peer);
	kc_request_service(ep);
	kc_poll(ep);
	for (unsigned i = 0; i < ep->peers.count; i++)
		if (ep->peers.peers[i] && !ep->peers.peers[i]->gone)
			kc_peer_cut(ep, ep->peers.peers[i]);
	if (ep->upper.busy)
		ep->upper.ops->advance(ep);
	kc_devices_drain(ep);
	kc_run_handlers(ep);
}

int kcomm_finalize(struct kcomm_ep *ep)
{
	struct kc_waiter waiter = { 0 };
	int err = kc_enter_to_wait(ep);

	if (err)
		return err;
	kc_thread_stop(ep);
	if (ep->upper.ops)
		ep->upper.ops->stop(ep);
	stop_receiving(ep);
	waiter.timeout_ns = ep->settings.linger_ns;
	if (!all_sent(ep) && kc_wait_until(ep, &waiter, all_sent, ep))
		err = kc_fail(
			-ETIMEDOUT,
			"%zu operations were dropped: their peers did not take them within KCOMM_LINGER",
			ep->works.unfinished);
	if (!err && ep->network.open && !kc_network_finished(ep) &&
	    kc_wait_until(ep, &waiter, kc_network_finished, ep))
		err = kc_fail(
			-ETIMEDOUT,
			"completed sends may be lost: another node did not take them within KCOMM_LINGER");
	say_goodbye(ep);
	kc_leave(ep, 0);
	kc_ep_destroy(ep);
	return err;
}
