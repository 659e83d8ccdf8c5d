// SPDX-License-Identifier: MIT
/* The transport as core sees it: its life, progress, sleep and timers. */
#include <stdlib.h>
#include <sys/epoll.h>

#include "transport/carrier/private.h"

#define WINDOW KC_MIB
#define TRANSFER_MIN (32 * KC_KIB)
#define AUDIT_MAX_NS (10 * KC_SECOND)
#define BUSY_TURNS 32
#define STEP_NAP_NS (100 * KC_US)
#define BLIND_NAP_NS KC_MS /* with a library that has no descriptor */

int kc_hub_enrol(struct kc_hub *hub, void *buf, size_t len, bool written, void **registration)
{
	return hub->carrier->ops->enrol ? kc_library(hub, enrol, buf, len, written, registration) :
					  0;
}

void kc_hub_release(struct kc_hub *hub, void *registration)
{
	if (registration)
		hub->carrier->ops->release(registration);
}

/* ---- Progress ---- */

/* Each set that holds the library's descriptor slows its senders, so a busy endpoint keeps it out. */
static bool watch(struct kc_hub *hub, bool watched)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = -1 };

	if (hub->watched != watched && hub->carrier->fd >= 0 &&
	    !epoll_ctl(hub->transport.config.epoll_fd, watched ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
		       hub->carrier->fd, &event))
		hub->watched = watched;
	hub->busy_turns = 0;
	return hub->watched;
}

/* A system call that open links can do without: service() sees to their sides. */
static kc_noinline void poll_side(struct kc_hub *hub)
{
	hub->moved |= hub->side->ops->poll(hub->side);
	hub->side_batched = true;
	kc_hub_read_side(hub);
	hub->side_polls -= hub->side_polls > 0;
}

static bool hub_poll(struct kc_transport *transport)
{
	struct kc_hub *hub = kc_hub_of(transport);

	hub->corked = true;
	hub->moved |= kc_library(hub, poll);
	if (unlikely(hub->unopened || hub->side_polls))
		poll_side(hub);
	return hub->moved;
}

static kc_noinline void send_all(struct kc_hub *hub)
{
	struct kc_list due;

	kc_list_take(&due, &hub->due);
	while (!kc_list_empty(&due))
		kc_pair_pump(kc_list_first(&due, struct kc_pair, due));
	if (hub->side_batched)
		hub->moved |= hub->side->ops->flush(hub->side);
	hub->side_batched = false;
}

static bool hub_flush(struct kc_transport *transport)
{
	struct kc_hub *hub = kc_hub_of(transport);
	bool moved;

	if (!kc_list_empty(&hub->due) || hub->side_batched)
		send_all(hub);
	moved = hub->moved;
	if (moved && hub->watched && !hub->armed && ++hub->busy_turns == BUSY_TURNS)
		watch(hub, false);
	hub->corked = hub->moved = false;
	hub->turn++;
	return moved;
}

static void hub_arm(struct kc_transport *transport)
{
	struct kc_hub *hub = kc_hub_of(transport);
	struct kc_pair *pair;

	hub->armed = true;
	hub->side->ops->arm(hub->side);
	if (watch(hub, true) && !kc_library(hub, arm))
		kc_hub_upcall(hub, stirred);
	if (!hub->watched && !kc_list_empty(&hub->pairs))
		kc_transport_schedule(&hub->transport, kc_now_ns() + BLIND_NAP_NS);
	/* No library promises to wake a sleeper for room. */
	kc_list_for_each(pair, &hub->due, due)
		kc_transport_schedule(&hub->transport, pair->retry_ns);
}

static void hub_disarm(struct kc_transport *transport)
{
	kc_hub_of(transport)->armed = false;
}

/* ---- Timers ---- */

void kc_hub_plan_audit(struct kc_hub *hub)
{
	int64_t period_ns;

	if (likely(hub->audit_ns))
		return;
	period_ns =
		(int64_t)kc_min(hub->transport.config.settings->link_timeout_ns / 4, AUDIT_MAX_NS);
	hub->audit_ns = kc_transport_schedule(&hub->transport, kc_now_ns() + period_ns);
}

static void run_timers(struct kc_hub *hub, int64_t now_ns)
{
	bool auditing = hub->audit_ns && hub->audit_ns <= now_ns;
	struct kc_pair *pair;

	if (auditing)
		hub->audit_ns = 0;
	kc_transport_schedule(&hub->transport, hub->audit_ns);
	kc_list_for_each(pair, &hub->pairs, all) {
		if (pair->over)
			continue;
		if (pair->doom_ns && pair->doom_ns <= now_ns)
			kc_pair_condemn(pair);
		else
			kc_transport_schedule(&hub->transport, pair->doom_ns);
		if (auditing && kc_pair_audit(pair))
			kc_hub_plan_audit(hub);
	}
	kc_hub_free_relics(hub, false);
}

static int hub_service(struct kc_transport *transport)
{
	struct kc_hub *hub = kc_hub_of(transport);
	int64_t due_ns, now_ns;
	int shortage;

	/* Or a connection that it has been polling would be passed over. */
	if (!hub->unopened && !hub->side_polls)
		hub->side->ops->arm(hub->side);
	shortage = hub->side->ops->service(hub->side);
	hub->side_batched = true;
	kc_hub_read_side(hub);
	due_ns = transport->due_ns;
	transport->due_ns = 0;
	now_ns = kc_now_ns();
	if (due_ns && due_ns <= now_ns)
		run_timers(hub, now_ns);
	else
		kc_transport_schedule(&hub->transport, due_ns);
	kc_hub_read_side(hub);
	return shortage;
}

void kc_hub_step(struct kc_hub *hub)
{
	hub_service(&hub->transport);
	hub_poll(&hub->transport);
	if (!hub_flush(&hub->transport))
		kc_nap(STEP_NAP_NS);
	/* Core has not seen what moved. */
	hub->moved = true;
	kc_hub_upcall(hub, batched);
	kc_hub_upcall(hub, stirred);
}

/* ---- Opening and closing ---- */

static void hub_close(struct kc_transport *transport)
{
	struct kc_hub *hub = kc_hub_of(transport);

	if (hub->side)
		hub->side->ops->close(hub->side);
	kc_library(hub, close);
	kc_hub_free_relics(hub, true);
	free(hub);
}

static const struct kc_transport_ops hub_ops = {
	.close = hub_close,
	.attach = kc_pair_attach,
	.service = hub_service,
	.arm = hub_arm,
	.disarm = hub_disarm,
	.connect = kc_pair_connect,
	.reserve = kc_pair_reserve,
	.commit = kc_pair_commit,
	.detach = kc_pair_detach,
	.poll = hub_poll,
	.peek = kc_pair_peek,
	.advance = kc_pair_advance,
	.flush = hub_flush,
	.finish = kc_pair_finish,
	.register_memory = kc_bulk_register,
	.deregister_memory = kc_bulk_deregister,
	.read = kc_bulk_read,
	.write = kc_bulk_write,
	.withdraw = kc_bulk_withdraw,
};

static int start(struct kc_hub *hub)
{
	struct kc_transport_config config = hub->transport.config;
	const struct kc_carrier *carrier = hub->carrier;
	int err = kc_library(hub, open);

	if (err)
		return err;
	if (carrier->name_len > KC_CARRIER_NAME_MAX)
		return kc_fail(-ENODEV, "the library's address has %zu bytes, and the most is %zu",
			       carrier->name_len, KC_CARRIER_NAME_MAX);
	config.upcalls = &kc_side_upcalls;
	config.core = hub;
	config.serves = carrier->id;
	return config.tcp->open(&config, &hub->side);
}

int kc_carrier_open(struct kc_carrier *carrier, const struct kc_transport_config *config,
		    struct kc_transport **transport)
{
	struct kc_hub *hub = calloc(1, sizeof(*hub));
	int err;

	if (!hub) {
		carrier->ops->close(carrier);
		return kc_fail(-ENOMEM, "out of memory for a transport");
	}
	hub->transport = (struct kc_transport){ .ops = &hub_ops,
						.config = *config,
						.id = carrier->id,
						.window = WINDOW,
						.transfer_min = TRANSFER_MIN };
	hub->carrier = carrier;
	carrier->hub = hub;
	carrier->config = &hub->transport.config;
	kc_list_init(&hub->pairs);
	kc_list_init(&hub->relics);
	kc_list_init(&hub->due);
	kc_list_init(&hub->unread);
	kc_list_init(&hub->ending);
	err = start(hub);
	if (err)
		hub_close(&hub->transport);
	else
		*transport = &hub->transport;
	return err;
}
