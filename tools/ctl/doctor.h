/* SPDX-License-Identifier: MIT */
/* What the checks of kcommctl doctor share. */
#ifndef KCOMMCTL_DOCTOR_H
#define KCOMMCTL_DOCTOR_H

#include "trial.h"

#define LOGIN_AGAIN "  # then log in again"
#define RAISE_MEMLOCK                                           \
	"echo \"$(id -un) - memlock unlimited\" | sudo tee -a " \
	"/etc/security/limits.d/kcomm.conf" LOGIN_AGAIN

enum verdict { WORKS, LOW, CLOSED, TURNED_OFF };

struct finding {
	enum verdict verdict;
	const char *fix; /* a line of shell with none of the host's text in it, or NULL */
	char detail[TRIAL_TEXT_LEN];
};

kc_printf(3) struct finding found(enum verdict verdict, const char *fix, const char *format, ...);

/* Whether the value that a variable has in effect holds that word. */
bool setting_has(const char *name, const char *word);
/* The start of a small file, ended with a zero. "" if it cannot be read. */
char *read_start(const char *path, char *text, size_t room);
bool exists(const char *path);

/* doctor_module.c */
struct finding check_module(void);
struct finding check_secure_boot(void);

/* doctor_network.c */
struct finding check_tcp(void);
struct finding check_interfaces(void);
struct finding check_rdma(void);
struct finding check_ofi(void);
struct finding check_ucx(void);

#endif
