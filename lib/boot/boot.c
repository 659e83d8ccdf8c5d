// SPDX-License-Identifier: MIT
/* Decides how this process learns its place: from the caller, from a launcher, or alone. */
#include "boot/boot.h"

#include <stdlib.h>
#include <string.h>

#include "boot/pmi.h"
#include "util/log.h"
#include "util/parse.h"

/* A variable that, above a value, shows one of several ranks whose launcher offers no PMI-1. */
static const struct {
	const char *variable;
	int above;
	const char *advice;
} foreign_launchers[] = {
	{ "PMIX_RANK", -1,
	  "the launcher offers PMIx, which kcomm does not speak: use kcomm-run, MPICH's mpiexec or srun --mpi=pmi2" },
	{ "SLURM_STEP_NUM_TASKS", 1,
	  "srun started these tasks with no way to find each other: add --mpi=pmi2" },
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

int kc_boot_open(struct kc_boot *boot, const struct kcomm_attr *attr)
{
	enum kc_pmi_offer offer = kc_pmi_offer();

	*boot = (struct kc_boot){ .size = 1, .allgather = gather_alone, .attr = attr };
	if (attr->allgather)
		return open_by_caller(boot, attr);
	if (attr->rank || attr->ranks)
		return kc_fail(-EINVAL, "attr.rank and attr.ranks need attr.allgather");
	if (offer == KC_PMI_OURS)
		return kc_pmi_open(boot);
	return offer == KC_PMI_INHERITED ? 0 : refuse_foreign_launcher();
}
