# SPDX-License-Identifier: MIT
"""Pools samples, and sets kcomm beside the best peer for each placement."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean, median, median_high
from typing import Any

from libraries import Failure
from plan import COLLECTIVE_SIZES, COLLECTIVES

KIB = 1 << 10
MIB = 1 << 20
PLACEMENTS = ["near", "far", "unknown"]
HOP_TOLERANCE = 1.3
TIMES = ("ns", "us", "ms")  # in the other units, more is better

# The two-rank rows whose geometric mean sums up the comparison.
MEAN_ROWS = {(workload, size) for workload, sizes in {
    "pingpong": [8, 256, 4 * KIB, 64 * KIB, MIB, 16 * MIB],
    "rate": [8, 256, 4 * KIB],
    "deep": [8],
    "stream": [64 * KIB, MIB, 16 * MIB],
    "barrier": [0],
    "allreduce": [MIB],
}.items() for size in sizes}


@dataclass(frozen=True)
class Case:
    workload: str
    size: int
    ranks: int
    mode: str
    unit: str


@dataclass
class Record:
    """One launch's samples of a case in one placement: a line of a file."""
    library: str
    version: str
    fingerprint: str
    case: Case
    placement: str
    hop_ns: float | None
    samples: list[float]


@dataclass
class Row:
    case: Case
    placement: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    hops_ns: list[float] = field(default_factory=list)

    def median(self, library: str) -> float | None:
        samples = self.samples.get(library)
        return median(samples) if samples else None

    def speed(self, library: str) -> float:
        value = median(self.samples[library])
        return 1 / value if self.case.unit in TIMES else value

    def best_peer(self) -> str | None:
        peers = [name for name in self.samples if name != "kcomm"]
        return max(peers, key=self.speed) if peers else None

    def ratio(self) -> float | None:
        best = self.best_peer()
        if not best or "kcomm" not in self.samples:
            return None
        return self.speed("kcomm") / self.speed(best)


def append(path: Path, records: list[Record]) -> None:
    with path.open("a") as file:
        file.writelines(json.dumps(asdict(each)) + "\n" for each in records)


def load(path: Path) -> list[Record]:
    records = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        try:
            fields = json.loads(line)
            records.append(Record(**fields | {"case": Case(**fields["case"])}))
        except (ValueError, TypeError, KeyError):
            raise Failure(f"{path}:{number}: this is not a line of results")
    return records


def current(records: list[Record]) -> list[Record]:
    """Leaves out samples from all but the latest build of each library."""
    latest = {record.library: record.fingerprint for record in records}
    return [record for record in records
            if record.fingerprint == latest[record.library]
            and record.placement in PLACEMENTS]


def without_strays(records: list[Record]) -> list[Record]:
    """Leaves out launches whose hop is unlike the others' in their row."""
    hops: dict[tuple[Case, str], list[float]] = {}
    for record in records:
        if record.hop_ns:
            hops.setdefault((record.case, record.placement), []).append(
                record.hop_ns)
    return [record for record in records if not record.hop_ns
            or 1 / HOP_TOLERANCE <= record.hop_ns / median_high(
                hops[record.case, record.placement]) <= HOP_TOLERANCE]


class Summary:
    def __init__(self, records: list[Record]) -> None:
        rows: dict[Case, dict[str, Row]] = {}
        self.versions: dict[str, str] = {}
        self.runners: dict[Case, set[str]] = {}
        records = sorted(current(records),
                         key=lambda each: each.library != "kcomm")
        for record in records:
            self.versions[record.library] = record.version
            self.runners.setdefault(record.case, set()).add(record.library)
        for record in without_strays(records):
            row = rows.setdefault(record.case, {}).setdefault(
                record.placement, Row(record.case, record.placement))
            row.samples.setdefault(record.library, []).extend(record.samples)
            row.hops_ns += [record.hop_ns] if record.hop_ns else []
        self.rows = [by_place[place] for by_place in rows.values()
                     for place in PLACEMENTS if place in by_place]

    def missing(self, row: Row) -> list[str]:
        """Those that ran this case, but never met this placement."""
        return sorted(self.runners[row.case] - set(row.samples))

    def means(self) -> list[dict[str, Any]]:
        means = []
        for placement in PLACEMENTS:
            ratios = [ratio for row in self.rows
                      if row.placement == placement and not self.missing(row)
                      and (row.case.ranks, row.case.mode) == (2, "plain")
                      and (row.case.workload, row.case.size) in MEAN_ROWS
                      and (ratio := row.ratio())]
            if ratios:
                means.append({"placement": placement, "rows": len(ratios),
                              "of": len(MEAN_ROWS), "worst": min(ratios),
                              "ratio": geometric_mean(ratios)})
        return means

    def collective_means(self) -> list[dict[str, Any]]:
        """For each number of ranks, once more than the core suite has run."""
        ratios: dict[tuple[int, str], list[float]] = {}
        for row in self.rows:
            if (row.case.workload in COLLECTIVES and row.case.mode == "plain"
                    and row.case.size in (0, *COLLECTIVE_SIZES)
                    and not self.missing(row) and (ratio := row.ratio())):
                ratios.setdefault((row.case.ranks, row.placement),
                                  []).append(ratio)
        return [{"ranks": ranks, "placement": placement, "rows": len(each),
                 "of": 1 + (len(COLLECTIVES) - 1) * len(COLLECTIVE_SIZES),
                 "worst": min(each), "ratio": geometric_mean(each)}
                for (ranks, placement), each in ratios.items()
                if len(each) > 2]

    def clone_shares(self) -> list[dict[str, Any]]:
        """kcomm's speed as two threads on clones, over that as processes."""
        rows = {(row.case, row.placement): row for row in self.rows
                if "kcomm" in row.samples}
        return [{"workload": case.workload, "size": case.size,
                 "placement": placement,
                 "ratio": row.speed("kcomm") / plain.speed("kcomm")}
                for (case, placement), row in rows.items()
                if case.mode == "clones" and
                (plain := rows.get((replace(case, mode="plain"), placement)))]

    def as_json(self) -> dict[str, Any]:
        rows = [asdict(row.case) | {
            "placement": row.placement,
            "hop_ns": median(row.hops_ns) if row.hops_ns else None,
            "medians": {name: row.median(name) for name in row.samples},
            "samples": {name: len(row.samples[name]) for name in row.samples},
            "missing": self.missing(row),
            "best_peer": row.best_peer(),
            "ratio": row.ratio(),
        } for row in self.rows]
        return {"libraries": self.versions, "rows": rows,
                "geometric_means": self.means(),
                "collective_means": self.collective_means(),
                "clones_over_processes": self.clone_shares()}
