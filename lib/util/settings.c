// SPDX-License-Identifier: MIT
/* The one table of KCOMM_* variables, and how each kind of value is read and shown. */
#include "util/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/parse.h"

#define PREFIX "KCOMM_"
#define NAME_LEN 64

enum kind {
	SWITCH, /* bool */
	CHOICE, /* unsigned, an index into words */
	CHOICES, /* struct kc_choices */
	SIZE, /* size_t, at least min */
	COUNT, /* the same, shown with no unit */
	TIME, /* int64_t, at least min */
	NAMES, /* char[KC_NAMES_LEN] */
};

struct entry {
	const char *name;
	const char *fallback;
	const char *accepts;
	const char *help;
	enum kind kind;
	size_t offset;
	const char *const *words; /* in the order of their enum */
	size_t min;
};

#define FIELD(member) offsetof(struct kc_settings, member)
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct entry table[] = {
	{ "KCOMM_TRANSPORTS", "shm,ofi,verbs,tcp",
	  "a comma-separated list of: shm, ofi, ucx, verbs, tcp",
	  "the transports allowed, in order of preference", CHOICES, FIELD(transports),
	  .words = kc_transport_names },
	{ "KCOMM_MODULE", "auto", "auto, off or require", "whether to use the kernel module",
	  CHOICE, FIELD(module), .words = WORDS("auto", "off", "require") },
	{ "KCOMM_LOG", "warn", "off, error, warn, info or debug", "how much to log", CHOICE,
	  FIELD(log), .words = WORDS("off", "error", "warn", "info", "debug") },
	{ "KCOMM_COPY", "auto", "auto, cached or streaming",
	  "the stores that copy over 2KiB into shared buffers", CHOICE, FIELD(copy),
	  .words = WORDS("auto", "cached", "streaming") },
	{ "KCOMM_CMA", "on", "on or off", "whether to try process_vm_readv and process_vm_writev",
	  SWITCH, .offset = FIELD(cma) },
	{ "KCOMM_LARGE", "auto", "auto, mapped, pipelined or cma",
	  "the path that large messages prefer on a node", CHOICE, FIELD(large),
	  .words = WORDS("auto", "mapped", "pipelined", "cma") },
	{ "KCOMM_PIN_CACHE", "256MiB", "a size, or 0 for no cache",
	  "the most memory that stays pinned for send buffers", SIZE, .offset = FIELD(pin_cache) },
	{ "KCOMM_POLLER", "off", "on or off", "whether a thread runs the module's copies", SWITCH,
	  .offset = FIELD(poller) },
	{ "KCOMM_UNEXPECTED_MAX", "64MiB", "a size of 256KiB or more",
	  "memory for messages that come before their receive", SIZE, FIELD(unexpected_max),
	  .min = KC_UNEXPECTED_MIN },
	{ "KCOMM_SPIN", "1ms", "a time such as 50us or 2s, or forever",
	  "how long a wait spins or yields before it sleeps", TIME, .offset = FIELD(spin_ns) },
	{ "KCOMM_LINGER", "10s", "a time such as 50us or 2s, or forever",
	  "how long kcomm_finalize waits for its own sends", TIME, .offset = FIELD(linger_ns) },
	{ "KCOMM_JOIN_TIMEOUT", "10min", "a time such as 50us or 2s, or forever",
	  "how long kcomm_init waits for the other ranks under mpirun, mpiexec or srun", TIME,
	  .offset = FIELD(join_timeout_ns) },
	{ "KCOMM_INTERFACES", "auto",
	  "auto, or a comma-separated list of interfaces (eth0, ib*) and subnets (10.1.0.0/16)",
	  "where other nodes reach this one, best first", NAMES, .offset = FIELD(interfaces) },
	{ "KCOMM_LINK_TIMEOUT", "30s", "a time of 2s or more",
	  "how long another node's kernel may be silent before its ranks count as dead", TIME,
	  FIELD(link_timeout_ns), .min = 2 * KC_SECOND },
	{ "KCOMM_VERBS_DEVICES", "auto",
	  "auto, or a comma-separated list of adapters (mlx5_0, mlx5_*) and their ports (mlx5_0:1)",
	  "which RDMA adapters may be used", NAMES, .offset = FIELD(verbs.devices) },
	{ "KCOMM_VERBS_POOL", "2MiB", "a size of 256KiB or more",
	  "the most memory that an endpoint pins for packets", SIZE, FIELD(verbs.pool),
	  .min = 256 * KC_KIB },
	{ "KCOMM_VERBS_PACKET", "8KiB", "a size of 1KiB or more",
	  "the payload of one receive buffer; a larger packet comes in pieces", SIZE,
	  FIELD(verbs.packet), .min = KC_KIB },
	{ "KCOMM_VERBS_INLINE", "220B", "a size",
	  "the most bytes that go inside a work request, if the adapter can", SIZE,
	  .offset = FIELD(verbs.inline_max) },
	{ "KCOMM_VERBS_RDMA_MIN", "32KiB", "a size of 1 or more",
	  "the least that goes by RDMA read or write", SIZE, FIELD(verbs.rdma_min), .min = 1 },
	{ "KCOMM_VERBS_SEND_DEPTH", "64", "a number, 32 or more",
	  "work requests in flight to one peer", COUNT, FIELD(verbs.send_depth),
	  .min = KC_VERBS_DEPTH_MIN },
	{ "KCOMM_VERBS_RECEIVE_DEPTH", "1024", "a number, 8 or more",
	  "receives kept posted, if the pool holds so many", COUNT, FIELD(verbs.receive_depth),
	  .min = 8 },
	{ "KCOMM_VERBS_IMMEDIATE", "on", "on or off",
	  "whether an RDMA write notifies by immediate data, or else by a packet", SWITCH,
	  .offset = FIELD(verbs.immediate) },
	{ "KCOMM_OFI_PROVIDER", "auto",
	  "auto, or a comma-separated list of libfabric's providers (cxi, efa, tcp;ofi_rxm)",
	  "the providers that the ofi transport may use, best first", NAMES,
	  .offset = FIELD(ofi_provider) },
};

/* Off and on by turns. */
static const char *const switch_words[] = {
	"off", "on", "no", "yes", "false", "true", "0", "1", "n", "y", NULL,
};

static int parse_choices(const char *text, const char *const *words, struct kc_choices *choices)
{
	static const char separators[] = ", \t\r\n";

	choices->count = 0;
	while (*(text += strspn(text, separators))) {
		size_t len = strcspn(text, separators);
		int word = kc_parse_word(text, len, words);

		if (word < 0)
			return -EINVAL;
		if (!memchr(choices->items, word, choices->count))
			choices->items[choices->count++] = word;
		text += len;
	}
	return choices->count ? 0 : -EINVAL;
}

static bool parse_names(const char *text, char names[KC_NAMES_LEN])
{
	size_t used = 0;

	while (*(text += strspn(text, ", \t\r\n"))) {
		int len = (int)strcspn(text, ", \t\r\n");

		used += snprintf(names + used, KC_NAMES_LEN - used, "%s%.*s", used ? "," : "", len,
				 text);
		text += len + strspn(text + len, " \t\r\n");
		if (used >= KC_NAMES_LEN || (*text && *text != ','))
			return false;
	}
	return used;
}

static bool parse_value(const struct entry *entry, const char *text, void *field)
{
	int word;

	switch (entry->kind) {
	case SWITCH:
		word = kc_parse_word(text, strlen(text), switch_words);
		*(bool *)field = word % 2;
		return word >= 0;
	case CHOICE:
		word = kc_parse_word(text, strlen(text), entry->words);
		*(unsigned *)field = word;
		return word >= 0;
	case CHOICES:
		return !parse_choices(text, entry->words, field);
	case SIZE:
	case COUNT:
		return !kc_parse_size(text, field) && *(size_t *)field >= entry->min;
	case TIME:
		return !kc_parse_time(text, field) && *(int64_t *)field >= (int64_t)entry->min;
	case NAMES:
		return parse_names(text, field);
	}
	return false;
}

static void format_value(const struct entry *entry, const void *field, char *text, size_t room)
{
	const struct kc_choices *choices = field;

	switch (entry->kind) {
	case SWITCH:
		snprintf(text, room, "%s", switch_words[*(const bool *)field]);
		break;
	case CHOICE:
		snprintf(text, room, "%s", entry->words[*(const unsigned *)field]);
		break;
	case CHOICES:
		for (size_t i = 0, used = 0; i < choices->count && used < room; i++)
			used += snprintf(text + used, room - used, "%s%s", i ? "," : "",
					 entry->words[choices->items[i]]);
		break;
	case SIZE:
		kc_format_size(*(const size_t *)field, text);
		break;
	case COUNT:
		snprintf(text, room, "%zu", *(const size_t *)field);
		break;
	case TIME:
		kc_format_time(*(const int64_t *)field, text);
		break;
	case NAMES:
		snprintf(text, room, "%s", (const char *)field);
		break;
	}
}

static int read_entry(const struct entry *entry, struct kc_settings *settings)
{
	const char *text = getenv(entry->name);

	if (!text || kc_parse_word(text, strlen(text), WORDS("")) == 0)
		text = entry->fallback;
	if (parse_value(entry, text, (char *)settings + entry->offset))
		return 0;
	if (entry->kind == NAMES && strlen(text) >= KC_NAMES_LEN)
		return kc_fail(-EINVAL, "%s is too long; the most is %d bytes", entry->name,
			       KC_NAMES_LEN - 1);
	return kc_fail(-EINVAL, "%s is \"%.100s\", but must be %s", entry->name, text,
		       entry->accepts);
}

int kc_settings_read(struct kc_settings *settings)
{
	*settings = (struct kc_settings){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		int err = read_entry(&table[i], settings);

		if (err)
			return err;
	}
	kc_log_default_level(settings->log);
	return 0;
}

int kcomm_setting(size_t index, struct kcomm_setting *setting)
{
	struct kc_settings settings = { 0 };
	const struct entry *entry;
	int err;

	if (!setting)
		return kc_fail(-EINVAL, "kcomm_setting: setting is NULL");
	if (index >= ARRAY_SIZE(table))
		return kc_fail(-ENOENT, "there are only %zu settings", ARRAY_SIZE(table));

	entry = &table[index];
	*setting = (struct kcomm_setting){
		.name = entry->name,
		.accepts = entry->accepts,
		.fallback = entry->fallback,
		.help = entry->help,
	};
	err = read_entry(entry, &settings);
	if (!err)
		format_value(entry, (char *)&settings + entry->offset, setting->value,
			     sizeof(setting->value));
	return err;
}

/* Edits that turn typed into name, where a change of case is none. */
static size_t distance(const char *typed, const char *name)
{
	size_t row[NAME_LEN], len = strnlen(name, NAME_LEN - 1);

	for (size_t j = 0; j <= len; j++)
		row[j] = j;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= len; j++) {
			size_t replace = diagonal + ((*typed | ' ') != (name[j - 1] | ' '));

			diagonal = row[j];
			row[j] = kc_min(replace, kc_min(row[j], row[j - 1]) + 1);
		}
	}
	return row[len];
}

/* Going past a name, or stopping short of it, counts as one slip however long. */
static size_t slips(const char *typed, const char *name)
{
	size_t edits = distance(typed, name);

	return strncasecmp(typed, name, kc_min(strlen(typed), strlen(name))) ? edits :
									       kc_min(edits, 1);
}

static void check_name(const char *typed)
{
	const char *likeliest = table[0].name;

	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!strcmp(typed, table[i].name))
			return;
		if (slips(typed, table[i].name) < slips(typed, likeliest))
			likeliest = table[i].name;
	}
	if (2 * slips(typed, likeliest) <= strlen(likeliest) - strlen(PREFIX) + 1)
		kc_log(KCOMM_LOG_WARN, "%s is not a setting; did you mean %s?", typed, likeliest);
	else
		kc_log(KCOMM_LOG_WARN, "%s is not a setting; `kcommctl config` lists them", typed);
}

void kc_settings_warn_unknown(void)
{
	static bool done;

	if (kc_exchange(&done, true))
		return;
	for (char **variable = environ; variable && *variable; variable++) {
		char name[NAME_LEN];

		if (strncasecmp(*variable, PREFIX, strlen(PREFIX)) != 0)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(*variable, "="), *variable);
		check_name(name);
	}
}
