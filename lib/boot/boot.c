// SPDX-License-Identifier: MIT
/* Decides how this process learns its place: from the caller, from a launcher, or alone. */
#include "boot/boot.h"

#include <stdlib.h>
#include <string.h>

#include "boot/pmi.h"
#include "boot/pmix.h"
#include "util/log.h"
#include "util/parse.h"
#include "util/settings.h"

/* A variable that, above a value, shows one of several ranks with neither PMI-1 nor PMIx. */
static const struct {
	const char *variable;
	int above;
	const char *advice;
} foreign_launchers[] = {
	{ "SLURM_STEP_NUM_TASKS", 1,
	  "srun started these tasks with no way to find each other: add --mpi=pmi2 or --mpi=pmix" },
	{ "PMI_ID", -1, "the launcher offers PMI on a port: run mpiexec without -pmi-port" },
	{ "PMI_SIZE", 1,
	  "the launcher did not set PMI_FD: use kcomm-run, MPICH's mpiexec or srun --mpi=pmi2" },
};

static int gather_by_caller(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	int result = boot->attr->allgather(mine, all, len, boot->attr->context);

	if (result)
		return kc_fail(result < 0 ? result : -EIO, "attr.allgather failed, returning %d",
			       result);
	return 0;
}

static int gather_alone(struct kc_boot *boot, const void *mine, void *all, size_t len)
{
	memmove(all, mine, len);
	return 0;
}

static int open_by_caller(struct kc_boot *boot, const struct kcomm_attr *attr)
{
	if (attr->rank < 0 || attr->rank >= attr->ranks)
		return kc_fail(-EINVAL,
			       "attr.allgather needs 0 <= attr.rank < attr.ranks, not %d and %d",
			       attr->rank, attr->ranks);
	boot->rank = attr->rank;
	boot->size = attr->ranks;
	boot->allgather = gather_by_caller;
	return 0;
}

/* Running alone under such a launcher would make every task rank 0 of a job of its own. */
static int refuse_foreign_launcher(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreign_launchers); i++) {
		const char *text = getenv(foreign_launchers[i].variable);
		int value;

		if (text && !kc_parse_int(text, foreign_launchers[i].above + 1, INT_MAX, &value))
			return kc_fail(-ENOTSUP, "%s (or, to run alone, unset %s)",
				       foreign_launchers[i].advice, foreign_launchers[i].variable);
	}
	return 0;
}

/* PMI-1 comes first: with both, kcomm-run was started by mpirun or srun. */
static int open_by_launcher(struct kc_boot *boot)
{
	enum kc_pmi_offer pmi = kc_pmi_offer(), pmix = kc_pmix_offer();
	struct kc_settings settings;
	int err;

	/* A bad setting fails the endpoint, and the exchange still has to tell the others so. */
	boot->timeout_ns = kc_settings_read(&settings) ? KCOMM_FOREVER : settings.join_timeout_ns;
	if (pmi == KC_PMI_OURS) {
		err = kc_pmix_take_offer();
		return err ? err : kc_pmi_open(boot);
	}
	if (pmix == KC_PMI_OURS)
		return kc_pmix_open(boot);
	return pmi == KC_PMI_ABSENT && pmix == KC_PMI_ABSENT ? refuse_foreign_launcher() : 0;
}

int kc_boot_open(struct kc_boot *boot, const struct kcomm_attr *attr)
{
	*boot = (struct kc_boot){ .size = 1, .allgather = gather_alone, .attr = attr };
	if (attr->allgather)
		return open_by_caller(boot, attr);
	if (attr->rank || attr->ranks)
		return kc_fail(-EINVAL, "attr.rank and attr.ranks need attr.allgather");
	return open_by_launcher(boot);
}
