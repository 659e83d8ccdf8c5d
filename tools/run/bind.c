// SPDX-License-Identifier: MIT
/* Shares out the CPUs that the launcher may use: a core to each rank, or else a thread. */
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <string.h>

#include "run.h"

#define PLUGINS_PATH "HWLOC_PLUGINS_PATH"

/* Only the environment can keep hwloc from opening its plug-ins; ranks must not inherit that. */
static int init_without_plugins(hwloc_topology_t *topology)
{
	const char *path = getenv(PLUGINS_PATH);
	char *saved = path ? must(strdup(path)) : NULL;
	int result;

	setenv(PLUGINS_PATH, "", 1);
	result = hwloc_topology_init(topology);
	if (saved)
		setenv(PLUGINS_PATH, saved, 1);
	else
		unsetenv(PLUGINS_PATH);
	free(saved);
	return result;
}

/* Cores and their threads alone. The affinity mask already says what a cpuset allows. */
static int load_cores(hwloc_topology_t topology)
{
	unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;

#if HWLOC_API_VERSION >= 0x20800
	flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
		 HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
	hwloc_topology_set_flags(topology, flags);
	hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
	hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
	/* That back end visits every CPU to run CPUID there. */
	hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
	return hwloc_topology_load(topology);
}

/* Gives ranks the allowed part of one object each, in order. False if there are too few. */
static bool share_out(hwloc_topology_t topology, hwloc_obj_type_t type, const struct cpus *allowed,
		      struct cpus *plan, int size)
{
	hwloc_obj_t object = NULL;
	int rank = 0;

	while (rank < size && (object = hwloc_get_next_obj_by_type(topology, type, object))) {
		cpu_set_t *set = plan[rank].sets;

		hwloc_cpuset_to_glibc_sched_affinity(topology, object->cpuset, set, sizeof(*plan));
		CPU_AND_S(sizeof(*plan), set, set, allowed->sets);
		rank += CPU_COUNT_S(sizeof(*plan), set) > 0;
	}
	return rank == size;
}

struct cpus *bind_plan(int size)
{
	struct cpus allowed, *plan;
	hwloc_topology_t topology;

	if (sched_getaffinity(0, sizeof(allowed), allowed.sets) ||
	    CPU_COUNT_S(sizeof(allowed), allowed.sets) < size || init_without_plugins(&topology))
		return NULL;

	plan = must(calloc(size, sizeof(*plan)));
	if (load_cores(topology) || !(share_out(topology, HWLOC_OBJ_CORE, &allowed, plan, size) ||
				      share_out(topology, HWLOC_OBJ_PU, &allowed, plan, size))) {
		free(plan);
		plan = NULL;
	}
	hwloc_topology_destroy(topology);
	return plan;
}
