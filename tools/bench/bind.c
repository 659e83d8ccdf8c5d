/* SPDX-License-Identifier: MIT */
/* Binds a thread to a core, through hwloc. */
#include <err.h>
#include <hwloc.h>

#include "bind.h"

static int bind_within(hwloc_topology_t topology, hwloc_cpuset_t allowed, unsigned index)
{
	hwloc_obj_t core;
	int depth;

	if (hwloc_topology_load(topology) ||
	    hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) ||
	    hwloc_topology_restrict(topology, allowed, 0))
		return -1;
	depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
	index %= hwloc_get_nbobjs_by_depth(topology, depth);
	core = hwloc_get_obj_by_depth(topology, depth, index);
	return hwloc_set_cpubind(topology, core->cpuset, HWLOC_CPUBIND_THREAD);
}

void bind_to_core(unsigned index)
{
	hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
	hwloc_topology_t topology;

	if (!allowed || hwloc_topology_init(&topology))
		err(EXIT_FAILURE, "cannot start hwloc");
	if (bind_within(topology, allowed, index))
		warn("cannot bind to a core, so the figures may be noisy");
	hwloc_topology_destroy(topology);
	hwloc_bitmap_free(allowed);
}
