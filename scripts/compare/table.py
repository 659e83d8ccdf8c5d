# SPDX-License-Identifier: MIT
"""Prints a comparison for people, from its JSON form."""

from typing import Any

Json = dict[str, Any]


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    decimals = sum(value < bound for bound in (100, 10, 1, 0.1))
    return f"{value:.{decimals}f}"


def title(row: Json) -> str:
    words = [row["workload"]]
    for shift, unit in (20, "MiB"), (10, "KiB"), (0, "B"):
        if row["size"] and row["size"] % (1 << shift) == 0:
            words.append(f"{row['size'] >> shift} {unit}")
            break
    if row.get("ranks", 2) != 2:
        words.append(f"({row['ranks']} ranks)")
    if row.get("mode", "plain") != "plain":
        words.append(f"({row['mode']})")
    return " ".join(words)


def cells(row: Json, libraries: list[str]) -> list[str]:
    medians = ["?" if name in row["missing"] else
               figure(row["medians"].get(name)) for name in libraries]
    ratio = f"{row['ratio']:.2f}x" if row["ratio"] else "-"
    if row["ratio"] and row["missing"]:
        ratio = "?" + ratio
    placement = "-" if row["placement"] == "unknown" else row["placement"]
    return [title(row), row["unit"], placement, figure(row["hop_ns"]),
            *medians, row["best_peer"] or "-", ratio]


def print_table(report: Json) -> None:
    libraries = list(report["libraries"])
    lines = [["workload", "unit", "cores", "hop ns", *libraries, "best peer",
              "ratio"]] + [cells(row, libraries) for row in report["rows"]]
    widths = [max(map(len, column)) for column in zip(*lines)]
    print(", ".join(map(" ".join, report["libraries"].items())))
    for line in lines:
        print("  ".join(cell.ljust(width) if i < 3 else cell.rjust(width)
                        for i, (cell, width) in enumerate(zip(line, widths))))
    if any(row["missing"] for row in report["rows"]):
        print("?: a library has no sample in this placement yet, so the row "
              "is not in the mean")
    for mean in report["geometric_means"] + report["collective_means"]:
        which = f" of {mean['ranks']}-rank collectives" if "ranks" in mean \
            else ""
        where = "" if mean["placement"] == "unknown" else \
            f", {mean['placement']}"
        print(f"geometric mean{which}{where}: {mean['ratio']:.2f}x "
              f"over {mean['rows']} of {mean['of']} rows; "
              f"the worst is {mean['worst']:.2f}x")
    for share in report["clones_over_processes"]:
        print(f"{title(share)}, {share['placement']}: threads on clones have "
              f"{share['ratio']:.0%} of the speed of processes")
