// SPDX-License-Identifier: MIT
/* Keeps the status page, and reads its counters for the API. */
#include <string.h>
#include <strings.h>

#include "core/ep.h"
#include "host/segment.h"
#include "util/fd.h"

#define ENTRIES_NOTED 4096 /* larger tables are not searched to their end before each sleep */

static const char *const stat_names[] = {
#define STAT_NAME(name, help) #name,
	KC_STATS(STAT_NAME)
#undef STAT_NAME
};

const char *kcomm_stat_name(size_t index)
{
	return index < ARRAY_SIZE(stat_names) ? stat_names[index] : NULL;
}

int kcomm_stat(struct kcomm_ep *ep, const char *name, uint64_t *value)
{
	int err = name && value ? kc_enter(ep) : kc_fail_null(name ? "value" : "name");

	if (err)
		return err;
	for (size_t i = 0; i < ARRAY_SIZE(stat_names); i++) {
		if (strcasecmp(name, stat_names[i]) == 0) {
			*value = ((const uint64_t *)ep->stats)[i];
			return kc_leave(ep, 0);
		}
	}
	return kc_leave(ep, kc_fail(-ENOENT, "there is no counter named \"%s\"", name));
}

/* Never cuts a character of UTF-8 in two. */
static void set_name(struct kc_status_page *page, const char *name)
{
	size_t len = strnlen(name, sizeof(page->name) - 1);

	while (len && (name[len] & 0xc0) == 0x80)
		len--;
	memcpy(page->name, name, len);
}

int kc_status_open(struct kcomm_ep *ep)
{
	const char *name = ep->attr.name ? ep->attr.name : program_invocation_short_name;
	struct kc_status_page *page;
	int err;

	ep->status_fd = kc_segment_create(KC_STATUS_NAME, sizeof(*page));
	if (ep->status_fd < 0)
		return ep->status_fd;
	err = kc_segment_map(ep->status_fd, sizeof(*page), (void **)&page);
	if (err)
		return err;
	page->version = KC_STATUS_VERSION;
	page->size = sizeof(*page);
	page->id = ep->address.name.id;
	page->unexpected_max = ep->settings.unexpected_max;
	set_name(page, name);
	ep->status = page;
	ep->stats = &page->stats;
	return 0;
}

void kc_status_close(struct kcomm_ep *ep)
{
	kc_segment_unmap(ep->status, sizeof(*ep->status));
	kc_fd_close(ep->status_fd);
}

static void add_wait(struct kc_status_page *page, struct kc_status_note note)
{
	if (note.channel >= KCOMM_CHANNELS)
		return; /* the layer above describes its own waits */
	if (page->waits_total < KC_STATUS_NOTES)
		page->waits[page->waits_total] = note;
	page->waits_total++;
}

void kc_status_await(struct kcomm_ep *ep, int peer, size_t len)
{
	add_wait(ep->status,
		 (struct kc_status_note){ .kind = KC_STATUS_COLLECTIVE, .peer = peer, .len = len });
}

static struct kc_status_note note_envelope(const struct kc_peer *peer,
					   const struct kc_envelope *envelope)
{
	bool am = kc_kind_of(envelope->control) == KC_AM;
	unsigned top = kc_top_of(envelope->control);

	return (struct kc_status_note){ .kind = am ? KC_STATUS_AM : KC_STATUS_SEND,
					.channel = am ? 0 : top,
					.peer = peer->index,
					.tag = am ? top : envelope->word,
					.len = envelope->offer.len };
}

static void note_req(struct kc_status_page *page, const struct kc_req *req)
{
	const struct kc_work *work = req->state == KC_WORKING ? req->work : NULL;
	struct kc_status_note note = { .kind = KC_STATUS_RECV,
				       .channel = req->channel,
				       .peer = req->status.peer,
				       .tag = req->status.tag,
				       .ignore = req->flags & KC_REQ_MASKED ? req->ignore : 0,
				       .len = req->status.len };

	if (work && work->flags & (KC_WORK_RMA | KC_WORK_FLUSH))
		note.kind = work->flags & KC_WORK_RMA ? KC_STATUS_RMA : KC_STATUS_FLUSH;
	else if (work && work->flags & KC_WORK_COUNTED)
		note = note_envelope(work->peer, &work->envelope);
	add_wait(page, note);
}

static void note_posted(struct kc_req *req, void *page)
{
	note_req(page, req);
}

/* For a wait that names no request: all that is pending, as far as that is quick to find. */
static void note_pending(struct kcomm_ep *ep)
{
	struct kc_status_page *page = ep->status;
	struct kc_work *work;

	kc_match_each(&ep->match, ENTRIES_NOTED, note_posted, page);
	for (unsigned i = 0; i < page->peer_rows && ep->works.unfinished; i++) {
		if (!ep->peers.peers[i])
			continue;
		kc_list_for_each(work, &ep->peers.peers[i]->outgoing, of_peer) {
			if (page->waits_total >= KC_STATUS_NOTES)
				return;
			note_req(page, work->req);
		}
	}
}

static void note_unmatched(struct kcomm_ep *ep)
{
	struct kc_status_page *page = ep->status;
	struct kc_envelope envelope;
	struct kc_message *message;
	size_t count = 0;

	page->unmatched_total = ep->match.stored_count;
	kc_list_for_each(message, &ep->match.stored, of_all) {
		if (count == KC_STATUS_NOTES)
			return;
		kc_envelope_read(&envelope, &message->packet);
		page->unmatched[count++] = note_envelope(message->peer, &envelope);
	}
}

void kc_status_note(struct kcomm_ep *ep, struct kc_req *reqs, size_t count)
{
	struct kc_status_page *page = ep->status;

	kc_exchange(&page->notes_seq, page->notes_seq + 1);
	page->waits_total = 0;
	for (size_t i = 0; i < count; i++)
		if (reqs[i].state == KC_POSTED || reqs[i].state == KC_WORKING)
			note_req(page, &reqs[i]);
	if (ep->upper.busy)
		ep->upper.ops->describe(ep);
	if (!count)
		note_pending(ep);
	note_unmatched(ep);
	page->asleep = true;
	kc_store_release(&page->notes_seq, page->notes_seq + 1);
}
