// SPDX-License-Identifier: MIT
/* Lets in a link whose HELLO has this endpoint's secret, and turns away any other. */
#include <stdlib.h>

#include "transport/shm/private.h"
#include "util/clock.h"
#include "util/fd.h"

/* Owns an accepted link until it has said hello. */
struct stranger {
	struct kc_conn conn; /* with no transport, which tells it from a real one */
	struct kc_link *link;
	int64_t since_ns;
	struct kc_list node;
};

static bool knows_secret(struct kc_shm *shm, const union kc_note *note)
{
	const uint8_t *secret = shm->transport.config.address->name.secret;
	uint8_t differs = 0;

	for (unsigned i = 0; i < KC_SECRET_LEN; i++)
		differs |= secret[i] ^ note->secret[i];
	return note->kind == KC_NOTE_HELLO && note->version == KC_WIRE_VERSION && !differs;
}

static void forget(struct stranger *stranger)
{
	kc_list_remove(&stranger->node);
	free(stranger);
}

static void turn_away(struct kc_shm *shm, struct kc_link *link)
{
	kc_shm_stats(shm)->refused_links++;
	link->host->ops->disconnect(link);
}

/* False if the link has yet to say anything. */
static bool admit(struct kc_shm *shm, struct kc_link *link)
{
	const struct kc_transport_config *config = &shm->transport.config;
	struct kc_conn *conn = NULL;
	union kc_note note;
	int segment, got = link->host->ops->recv(link, note.bytes, &segment);

	if (!got)
		return false;
	if (got > 0) {
		kc_fd_close(segment);
		if (knows_secret(shm, &note))
			conn = config->upcalls->accepted(config->core, &shm->transport, &note.from);
	}
	if (conn && !kc_shm_conn_of(conn)->links[1])
		kc_shm_adopt_link(kc_shm_conn_of(conn), link);
	else
		turn_away(shm, link);
	return true;
}

static void on_accepted(void *upper, struct kc_link *link)
{
	struct kc_shm *shm = upper;
	struct stranger *stranger;

	if (admit(shm, link))
		return;
	stranger = calloc(1, sizeof(*stranger));
	if (!stranger) {
		turn_away(shm, link);
		return;
	}
	stranger->link = link;
	stranger->since_ns = kc_now_ns();
	link->owner = &stranger->conn;
	kc_list_append(&shm->strangers, &stranger->node);
}

static void on_readable(void *upper, struct kc_link *link)
{
	struct kc_conn *owner = link->owner;

	if (owner->transport)
		kc_shm_read_notes(kc_shm_conn_of(owner));
	else if (admit(upper, link))
		forget(container_of(owner, struct stranger, conn));
}

const struct kc_host_upcalls kc_shm_host_upcalls = { on_accepted, on_readable };

void kc_shm_hear_strangers(struct kc_shm *shm)
{
	struct stranger *stranger;

	kc_list_for_each(stranger, &shm->strangers, node)
		on_readable(shm, stranger->link);
}

void kc_shm_drop_strangers(struct kc_shm *shm, int64_t until_ns)
{
	struct stranger *stranger;

	kc_list_for_each(stranger, &shm->strangers, node) {
		if (stranger->since_ns > until_ns) {
			kc_shm_recall(shm, stranger->since_ns - until_ns);
			return;
		}
		turn_away(shm, stranger->link);
		forget(stranger);
	}
}
