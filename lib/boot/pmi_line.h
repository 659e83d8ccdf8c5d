/* SPDX-License-Identifier: MIT */
/*
 * The PMI-1 wire format, shared with kcomm-run: lines of name=value fields, one request and
 * one reply at a time. kcomm-run adds two commands, and says so by kcomm=1 in its reply to init.
 *
 *   cmd=kcomm_allgather value=V   A barrier. The reply, cmd=kcomm_gathered rc=0, is followed by
 *                                 every rank's V, a line each: one round trip for N + 1.
 *   cmd=kcomm_lost rank=R         No reply. If this rank now fails, R's end may be the cause.
 *
 * A barrier of either kind that cannot complete is answered with rc=-1 lost=RANK.
 */
#ifndef KC_BOOT_PMI_LINE_H
#define KC_BOOT_PMI_LINE_H

#include <stdbool.h>
#include <string.h>

/* With the newline and a terminator. */
#define KC_PMI_LINE_LEN 1024

/* Copies the value of the field called name. False if there is none, or it does not fit. */
static inline bool kc_pmi_field(const char *line, const char *name, char *value, size_t room)
{
	size_t name_len = strlen(name);

	for (size_t len; *(line += strspn(line, " ")); line += len) {
		len = strcspn(line, " ");
		if (strncmp(line, name, name_len) != 0 || line[name_len] != '=')
			continue;
		len -= name_len + 1;
		if (len >= room)
			return false;
		memcpy(value, line + name_len + 1, len);
		value[len] = '\0';
		return true;
	}
	return false;
}

/* Whether the field called name is there, with this short value. */
static inline bool kc_pmi_field_is(const char *line, const char *name, const char *expected)
{
	char value[32];

	return kc_pmi_field(line, name, value, sizeof(value)) && !strcmp(value, expected);
}

#endif
