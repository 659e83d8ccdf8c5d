// SPDX-License-Identifier: MIT
/* Hands packets to their protocols, and does all else that progress owes. */
#include "core/progress.h"

#include <sys/eventfd.h>
#include <sys/sdt.h>

#include "core/commands.h"
#include "core/device.h"
#include "core/network.h"
#include "core/wait.h"
#include "util/clock.h"

#define BUSY_SERVICE_NS (40 * KC_MS)

static kc_on_packet *const handlers[KC_KIND_MASK + 1] = {
	[KC_MESSAGE] = kc_on_message, [KC_AM] = kc_on_am,	  [KC_PUT] = kc_on_rma,
	[KC_GET] = kc_on_rma,	      [KC_ATOMIC] = kc_on_rma,	  [KC_READY] = kc_on_ready,
	[KC_DATA] = kc_on_data,	      [KC_WROTE] = kc_on_wrote,	  [KC_ACK] = kc_on_ack,
	[KC_CANCEL] = kc_on_cancel,   [KC_CREDIT] = kc_on_credit, [KC_STARVED] = kc_on_starved,
	[KC_PING] = kc_on_ping,	      [KC_PONG] = kc_on_pong,	  [KC_TALLY] = kc_on_tally,
	[KC_EARLY] = kc_on_early,
};

kc_noinline bool kc_dispatch(struct kcomm_ep *ep, struct kc_peer *peer, uint32_t control,
			     uint64_t word, const void *body, uint32_t len)
{
	struct kc_packet packet = { control, len, word, body };
	kc_on_packet *handler = handlers[kc_kind_of(control)];
	int err = kc_works_stock(&ep->works);

	STAP_PROBE3(kcomm, packet, peer->index, control, len);
	if (!err)
		err = handler && len <= KC_BODY_MAX ? handler(ep, peer, &packet) : -EPROTO;
	if (err == -EPROTO)
		kc_peer_expel(ep, peer);
	else if (err == -EAGAIN)
		ep->chores = ep->devices.stalled = true;
	else
		kc_stalls(ep, err);
	return !err;
}

/* An idle endpoint looks at its sockets on each of the kernel's ticks, a busy one seldom. */
void kc_tick(struct kcomm_ep *ep)
{
	int64_t now = kc_coarse_ns();

	ep->until_tick = KC_TICK_POLLS;
	if (now == ep->tick_ns)
		return;
	if (ep->events == ep->tick_events || now - ep->serviced_ns >= BUSY_SERVICE_NS ||
	    (ep->recall_ns && now >= ep->recall_ns))
		kc_request_service(ep);
	ep->tick_ns = now;
	ep->tick_events = ep->events;
	ep->needs_weeding = true;
}

static void service(struct kcomm_ep *ep)
{
	int shortage = 0;

	ep->needs_service = false;
	ep->recall_ns = 0;
	ep->serviced_ns = kc_coarse_ns();
	for (unsigned i = 0; i < ep->transport_count; i++) {
		int err = ep->transports[i]->ops->service(ep->transports[i]);

		shortage = err ? err : shortage;
	}
	if (shortage && !ep->shortage)
		kc_log(KCOMM_LOG_ERROR, "%s", kcomm_last_error());
	ep->shortage = shortage;
	if (ep->needs_weeding && !ep->lock.leader)
		kc_shm_weed(&ep->shm);
	ep->needs_weeding = false;
}

static bool handlers_are_due(const struct kcomm_ep *ep)
{
	return ep->due_first || !kc_list_empty(&ep->am_due) || !kc_list_empty(&ep->peers.joined) ||
	       (ep->attr.on_peer && !kc_list_empty(&ep->peers.ended));
}

bool kc_has_urgent_chores(const struct kcomm_ep *ep)
{
	return ep->needs_service || !kc_list_empty(&ep->peers.ending) ||
	       !kc_list_empty(&ep->network.done) || handlers_are_due(ep);
}

void kc_do_chores(struct kcomm_ep *ep)
{
	bool new_rings = false;

	if (ep->until_tick <= 1)
		kc_tick(ep);
	else
		ep->until_tick--;
	if (ep->armed)
		kc_awake(ep, 0);
	if (ep->needs_service || kc_load(ep->shm.attention)) {
		service(ep);
		new_rings = true;
	}
	if (kc_load(&ep->shm.home->summary)) {
		kc_shm_answer_bell(&ep->shm);
		new_rings = ep->disturbed = true;
	}
	if (ep->devices.used)
		kc_devices_advance(ep);
	if (ep->network.polled || (ep->network.open && new_rings))
		kc_network_poll(ep);
	if (!ep->quiet && !kc_list_empty(&ep->peers.joined))
		kc_peers_announce_joins(ep);
	if (new_rings)
		kc_drain_all(ep);
	if (ep->network.open)
		kc_network_drain(ep);
	if (!kc_list_empty(&ep->peers.ending))
		kc_peers_part(ep);
	if (ep->check_lonely && !ep->quiet)
		kc_peers_fail_receives(ep);
	if (!kc_list_empty(&ep->commanding))
		kc_batches_advance(ep);
	kc_works_push(ep);
	if (ep->upper.busy)
		ep->upper.ops->advance(ep);
	if (!ep->quiet && handlers_are_due(ep)) {
		kc_am_run_due(ep);
		kc_run_handlers(ep);
		kc_peers_announce_ends(ep);
	}
	if (ep->network.open)
		kc_network_flush(ep);
	ep->chores = ep->network.polled || ep->upper.busy || !kc_list_empty(&ep->works.busy) ||
		     !kc_list_empty(&ep->commanding) || ep->check_lonely ||
		     kc_has_urgent_chores(ep) || (ep->devices.used && kc_devices_busy(ep));
}

void kc_poll_quietly(struct kcomm_ep *ep)
{
	bool was_armed = ep->armed;

	if (ep->in_handler)
		return;
	ep->quiet = true;
	kc_poll(ep);
	ep->quiet = false;
	/* That has disarmed the descriptor, on which another thread may be asleep. */
	if (was_armed && ep->mode & KC_SHARED)
		eventfd_write(ep->wake_fd, 1);
}

int kcomm_progress(struct kcomm_ep *ep)
{
	int err = kc_enter_to_wait(ep);
	uint64_t completed, events;

	if (err)
		return err;
	completed = ep->completed;
	events = ep->events;
	ep->user_waits++;
	kc_tick(ep);
	kc_poll(ep);
	if (unlikely(!kc_list_empty(&ep->filling)) && ep->events == events)
		kc_fill_rescue(ep, kc_now_ns(), false);
	return kc_leave(ep, (int)kc_min(ep->completed - completed, INT_MAX));
}
