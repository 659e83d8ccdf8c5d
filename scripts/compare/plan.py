# SPDX-License-Identifier: MIT
"""Turns the names on the command line into launches of the benchmark."""

from dataclasses import dataclass, replace

MODES = ["plain", "thread-safe", "clones", "shared"]
STARTUP = "startup"
ONE_SIDED = ("put", "get", "fetch-add", "put-heap", "get-heap",
             "fetch-add-heap")
COLLECTIVES = ("barrier", "broadcast", "reduce", "allreduce", "reduce-scatter",
               "gather", "scatter", "allgather", "alltoall")
COLLECTIVE_SIZES = [8 ** power for power in range(1, 9)]
# Either side of each place where a library is likely to change its protocol.
NEIGHBOURS = [size + step for step in (0, 1)
              for size in (48, 639, *(2 ** power for power in range(3, 22)))]


@dataclass(frozen=True)
class Launch:
    workloads: tuple[str, ...]
    sizes: str | None = None  # none: each workload's own
    ranks: int = 2
    mode: str = "plain"
    tcp: bool = False  # on loopback, in place of shared memory

    @property
    def processes(self) -> int:
        return 1 if self.mode in ("clones", "shared") else self.ranks


def features(workload: str) -> str:
    """A peer may slow down for a feature that it was merely asked to have."""
    if workload in ONE_SIDED:
        return "heap" if workload.endswith("-heap") else "allocated"
    if workload.startswith("am-"):
        return "active"
    return workload if workload in ("rate-multi", STARTUP) else "tagged"


def group(*workloads: str) -> list[Launch]:
    groups: dict[str, list[str]] = {}
    for workload in dict.fromkeys(workloads):
        groups.setdefault(features(workload), []).append(workload)
    return [Launch(tuple(names)) for names in groups.values()]


SUITES = {
    "core": group("pingpong", "rate", "deep", "stream", "stream-alloc",
                  "barrier", "allreduce"),
    "many": [Launch(("barrier", "allreduce"), "8", ranks=8),
             Launch(("allreduce",), "1M", ranks=8),
             Launch(("barrier", "allreduce"), "8", ranks=32)],
    "collectives": [Launch((name,), ",".join(map(str, COLLECTIVE_SIZES)),
                           ranks) for ranks in (2, 8) for name in COLLECTIVES],
    STARTUP: [Launch((STARTUP,), ranks=4)],
    "messages": group("pingpong-sync", "rate-inject", "rate-claim",
                      "rate-multi", "rate-cq", "rate-counter", "rate-handler",
                      "am-pingpong", "am-rate"),
    "one-sided": group(*ONE_SIDED),
    "scattered": group("iovec", "halo-x", "halo-y", "halo-z"),
    "threads": [Launch(("pingpong", "rate"), "8", mode=mode)
                for mode in MODES],
    "reuse": [Launch(("pingpong", "pingpong-cold", "stream", "stream-cold"),
                     "64k,1M")],
    "wide": [*group("pingpong-odd", "exchange", "rate-late", "rate-any"),
             Launch(("funnel",), ranks=8),
             Launch(("funnel", "barrier", "allreduce"), "8", ranks=64)],
    "neighbours": [Launch(("pingpong",),
                          ",".join(map(str, sorted(NEIGHBOURS))))],
    "tcp": [Launch(("pingpong", "rate"), "8", tcp=True),
            Launch(("pingpong", "stream"), "64k,1M", tcp=True)],
}


def plan(names: list[str], sizes: str | None, ranks: int | None,
         mode: str | None, tcp: bool) -> list[Launch]:
    suites = list(SUITES) if "all" in names else names
    launches = [launch for name in suites for launch in SUITES.get(name, [])]
    launches += group(*(name for name in names
                        if name not in SUITES and name != "all"))
    return list(dict.fromkeys(
        replace(launch, sizes=sizes or launch.sizes,
                ranks=ranks or launch.ranks, mode=mode or launch.mode,
                tcp=tcp or launch.tcp)
        for launch in launches))
