// SPDX-License-Identifier: MIT
/*
 * Joins a job through PMI-1. The connection belongs to the process, not to an endpoint:
 * launchers take one init and one finalize from each rank, so it lasts until exit.
 */
#include "boot/pmi.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "boot/pmi_wire.h"
#include "util/log.h"
#include "util/parse.h"

/* Bytes in one value. As hex, beside the longest store name, they still fit a line. */
#define PIECE_LEN 320
#define FAREWELL_MS 5000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	pid_t owner; /* the process that took the socket; read without the lock */
	int rank;
	int size;
	bool greeted;
	bool extended; /* the launcher is kcomm-run */
	bool awaited; /* the other ranks expect this one in an exchange */
	unsigned round; /* makes each exchange's keys new */
	size_t piece_len;
	char store[257];
	struct kc_pmi_wire wire;
} pmi;

static const char digits[] = "0123456789abcdef";

static void to_hex(char *hex, const uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		*hex++ = digits[bytes[i] >> 4];
		*hex++ = digits[bytes[i] & 15];
	}
	*hex = '\0';
}

static int from_hex(uint8_t *bytes, size_t len, const char *hex, int rank)
{
	if (strspn(hex, digits) != 2 * len || hex[2 * len])
		return kc_fail(-EPROTO,
			       "rank %d sent a malformed address: do all ranks run the same kcomm?",
			       rank);
	for (size_t i = 0; i < 2 * len; i++)
		bytes[i / 2] = (i % 2 ? bytes[i / 2] << 4 : 0) |
			       (hex[i] <= '9' ? hex[i] - '0' : hex[i] - 'a' + 10);
	return 0;
}

/* Both ways to gather leave len bytes from rank r at all + r * stride. */
static int gather_at_once(const char *hex, uint8_t *all, size_t len, size_t stride)
{
	int malformed = 0;
	int err =
		kc_pmi_wire_call(&pmi.wire, "kcomm_gathered", "cmd=kcomm_allgather value=%s", hex);

	/* Read to the end regardless, so that the next reply is found. */
	for (int rank = 0; !err && rank < pmi.size; rank++) {
		err = kc_pmi_wire_read(&pmi.wire);
		if (!err && !malformed)
			malformed = from_hex(all + rank * stride, len, pmi.wire.line, rank);
	}
	return err ? err : malformed;
}

static int gather_by_keys(const char *hex, uint8_t *all, size_t len, size_t stride,
			  int64_t timeout_ns)
{
	unsigned round = pmi.round++;
	int err;

	err = kc_pmi_wire_call(&pmi.wire, "put_result", "cmd=put kvsname=%s key=kc-%u-%d value=%s",
			       pmi.store, round, pmi.rank, hex);
	if (!err)
		err = kc_pmi_wire_barrier(&pmi.wire, timeout_ns);

	for (int rank = 0; !err && rank < pmi.size; rank++) {
		char value[2 * PIECE_LEN + 1] = "";

		if (rank != pmi.rank) {
			err = kc_pmi_wire_call(&pmi.wire, "get_result",
					       "cmd=get kvsname=%s key=kc-%u-%d", pmi.store, round,
					       rank);
			if (err)
				break;
			kc_pmi_field(pmi.wire.line, "value", value, sizeof(value));
		}
		err = from_hex(all + rank * stride, len, rank == pmi.rank ? hex : value, rank);
	}
	return err;
}

static int allgather(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	int err = 0;

	pthread_mutex_lock(&lock);
	for (size_t at = 0; !err && at < len; at += pmi.piece_len) {
		size_t piece = kc_min(len - at, pmi.piece_len);
		char hex[2 * PIECE_LEN + 1];

		to_hex(hex, (const uint8_t *)mine + at, piece);
		if (pmi.extended)
			err = gather_at_once(hex, (uint8_t *)all + at, piece, len);
		else
			err = gather_by_keys(hex, (uint8_t *)all + at, piece, len,
					     boot->timeout_ns);
	}
	pmi.awaited = err != 0;
	pthread_mutex_unlock(&lock);
	return err;
}

static int read_variable(const char *name, int min, int max, int *value)
{
	const char *text = getenv(name);

	if (!text)
		return kc_fail(-EINVAL, "the launcher set PMI_FD, but not %s", name);
	if (kc_parse_int(text, min, max, value))
		return kc_fail(-EINVAL, "%s is \"%.100s\", but must be a number from %d to %d",
			       name, text, min, max);
	return 0;
}

/*
 * Programs that this one starts inherit PMI_FD but not the socket, and a leading '+' tells
 * them so. An MPI library in this process still reads the same number, a nested launcher
 * overwrites the mark, and replacing a variable never moves environ under another thread.
 */
static int take_socket(void)
{
	char marked[16];
	int fd, err;

	err = read_variable("PMI_FD", 0, INT_MAX, &fd);
	if (!err)
		err = read_variable("PMI_SIZE", 1, INT_MAX, &pmi.size);
	if (!err)
		err = read_variable("PMI_RANK", 0, pmi.size - 1, &pmi.rank);
	if (!err)
		err = kc_pmi_wire_adopt(&pmi.wire, fd);
	if (err)
		return err;

	kc_store_release(&pmi.owner, getpid());
	snprintf(marked, sizeof(marked), "+%d", fd);
	return setenv("PMI_FD", marked, 1) ? kc_fail_errno("update PMI_FD") : 0;
}

static int find_store(void)
{
	int value_max, err = kc_pmi_wire_call(&pmi.wire, "maxes", "cmd=get_maxes");
	char text[16];

	if (err)
		return err;
	if (!kc_pmi_field(pmi.wire.line, "vallen_max", text, sizeof(text)) ||
	    kc_parse_int(text, 3, INT_MAX, &value_max))
		return kc_fail(-EPROTO, "the launcher's limits are unusable: \"%.200s\"",
			       pmi.wire.line);
	pmi.piece_len = kc_min(PIECE_LEN, (value_max - 1) / 2);

	err = kc_pmi_wire_call(&pmi.wire, "my_kvsname", "cmd=get_my_kvsname");
	if (!err && !kc_pmi_field(pmi.wire.line, "kvsname", pmi.store, sizeof(pmi.store)))
		return kc_fail(-EPROTO, "the launcher named no store: \"%.200s\"", pmi.wire.line);
	return err;
}

static int greet(void)
{
	int err = kc_pmi_wire_call(&pmi.wire, "response_to_init",
				   "cmd=init pmi_version=1 pmi_subversion=1");

	if (err)
		return err;
	pmi.piece_len = PIECE_LEN;
	kc_store(&pmi.extended, kc_pmi_field_is(pmi.wire.line, "kcomm", "1"));
	if (!pmi.extended)
		err = find_store();
	pmi.greeted = !err;
	return err;
}

enum kc_pmi_offer kc_pmi_offer_of(const char *variable, pid_t owner)
{
	const char *value = getenv(variable);

	if (owner)
		return owner == getpid() ? KC_PMI_OURS : KC_PMI_INHERITED;
	if (!value || !*value)
		return KC_PMI_ABSENT;
	return *value == '+' ? KC_PMI_INHERITED : KC_PMI_OURS;
}

enum kc_pmi_offer kc_pmi_offer(void)
{
	return kc_pmi_offer_of("PMI_FD", kc_load_acquire(&pmi.owner));
}

int kc_pmi_open(struct kc_boot *boot)
{
	int err = 0;

	pthread_mutex_lock(&lock);
	if (!pmi.owner)
		err = take_socket();
	else if (!kc_pmi_wire_intact(&pmi.wire))
		err = kc_fail(-EBADF, "the launcher's socket, descriptor %d, has been closed",
			      pmi.wire.fd);
	if (!err && !pmi.greeted)
		err = greet();
	if (!err) {
		pmi.awaited = pmi.size > 1;
		boot->rank = pmi.rank;
		boot->size = pmi.size;
		boot->allgather = allgather;
	}
	pthread_mutex_unlock(&lock);
	return err;
}

/* Best effort: it never blocks, and leaves the last error alone. */
static bool tell(const char *line)
{
	return kc_pmi_wire_intact(&pmi.wire) &&
	       send(pmi.wire.fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

void kc_boot_rank_lost(int rank)
{
	static bool told;
	char line[48];

	if (kc_load_acquire(&pmi.owner) != getpid() || !kc_load(&pmi.extended) ||
	    kc_exchange(&told, true))
		return;
	snprintf(line, sizeof(line), "cmd=kcomm_lost rank=%d\n", rank);
	tell(line);
}

/*
 * Launchers end the whole job when a rank leaves without finalize. That is just what the
 * others need if they await this rank in an exchange, so then it is not sent.
 */
__attribute__((destructor)) static void say_farewell(void)
{
	struct pollfd reply = { .fd = pmi.wire.fd, .events = POLLIN };

	if (kc_load_acquire(&pmi.owner) != getpid() || pthread_mutex_trylock(&lock))
		return;
	if (pmi.greeted && !pmi.awaited && tell("cmd=finalize\n") &&
	    TEMP_FAILURE_RETRY(poll(&reply, 1, FAREWELL_MS)) > 0)
		kc_pmi_wire_read(&pmi.wire);
	pthread_mutex_unlock(&lock);
}
