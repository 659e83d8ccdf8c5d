# SPDX-License-Identifier: MIT
"""Runs the benchmark on kcomm and on other libraries, in turn."""

import argparse
import json
import time
from pathlib import Path

import chart
import results
from command import add_places, built_kcomm, count, run, say
from libraries import (PEERS, THROUGH_PROVIDER, Failure, Library, Unsupported,
                       build_all, find_peer, under)
from plan import MODES, STARTUP, SUITES, Launch, plan
from results import Case, Record, Summary
from table import print_table


def library_names(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    for name in names:
        if name != "kcomm" and name not in PEERS:
            raise argparse.ArgumentTypeError(
                f"{name!r} is not one of kcomm, {', '.join(PEERS)}")
    return names


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=str.lower, default=["core"], metavar="NAME",
        help=f"a workload of kcomm-bench, or a suite: {', '.join(SUITES)}, "
        "all (default: core)")
    add("-s", "--sizes", metavar="LIST", help="as for kcomm-bench")
    add("--ranks", type=count, metavar="N", help="for collectives and startup")
    add("-m", "--mode", type=str.lower, choices=MODES)
    add("--tcp", action="store_true",
        help="keep every library to TCP on loopback, as the tcp suite does")
    add("-r", "--rounds", type=count, default=3, metavar="N",
        help="turns for each library (3)")
    add("-n", "--samples", type=count, default=3, metavar="N",
        help="samples of each row in a turn (3)")
    add("-t", "--time", default="20ms", help="length of a sample (20ms)")
    add("--far", default="150ns", metavar="TIME",
        help="the hop from which cores count as far (150ns)")
    add("--timeout", type=count, default=60, metavar="SECONDS",
        help="the most that one launch may take (60)")
    add("--only", type=library_names, metavar="LIST",
        help=f"libraries to run, from kcomm, {', '.join(PEERS)}")
    add("--via", type=str.lower, choices=THROUGH_PROVIDER,
        help="set this peer alone beside itself on kcomm's libfabric provider")
    add_places(parser)
    add("--build-only", action="store_true", help="build, and time nothing")
    add("--append", type=Path, metavar="FILE",
        help="add the samples to FILE, and pool them with those in it")
    add("--report", type=Path, metavar="FILE",
        help="run nothing, and print all that is in FILE")
    form = parser.add_mutually_exclusive_group().add_argument
    form("-j", "--json", action="store_true", help="print JSON")
    form("--svg", action="store_true", help="print a chart of the ratios")
    return parser.parse_intermixed_args()


def require_peer(name: str, args: argparse.Namespace) -> Library:
    if peer := find_peer(name, args.prefix):
        return peer
    raise Failure(f"pkg-config does not find {name}; try --prefix")


def find_libraries(args: argparse.Namespace) -> list[Library]:
    libraries = []
    if "kcomm" in (args.only or ["kcomm"]):
        libraries.append(built_kcomm(args.build))
    if args.via:
        peer = require_peer(args.via, args)
        libraries = [under(peer, kcomm) for kcomm in libraries] + [peer]
        return [each for each in libraries
                if not args.only or each.name in args.only]
    for name in PEERS:
        if args.only:
            if name in args.only:
                libraries.append(require_peer(name, args))
        elif found := find_peer(name, args.prefix):
            libraries.append(found)
        else:
            say(f"pkg-config does not find {name}, so it is left out")
    return libraries


def time_startup(library: Library, launch: Launch,
                 args: argparse.Namespace) -> list[Record]:
    prefix = library.launch_prefix(launch.ranks)
    samples = []
    for _ in range(args.samples):
        start = time.perf_counter()
        library.run(prefix, ["--startup"], args.timeout)
        samples.append((time.perf_counter() - start) * 1e3)
    return [Record(library.name, library.version, library.fingerprint,
                   Case(STARTUP, 0, launch.ranks, "plain", "ms"), "unknown",
                   None, samples)]


def time_workloads(library: Library, launch: Launch, known: list[str],
                   args: argparse.Namespace) -> list[Record]:
    workloads = [name for name in launch.workloads if name in known]
    if not workloads:
        return []
    arguments = [*workloads, "--json", f"--mode={launch.mode}",
                 f"--samples={args.samples}", f"--time={args.time}",
                 f"--far={args.far}"]
    if launch.sizes:
        arguments.append(f"--sizes={launch.sizes}")
    output = library.run(library.launch_prefix(launch.processes), arguments,
                         args.timeout, launch.tcp)
    try:
        # UCX writes its warnings to standard output.
        report, _ = json.JSONDecoder().raw_decode(output, output.index("{\n"))
    except ValueError:
        raise Failure(f"{library.name} printed no results:\n{output}")
    mode = report["mode"]
    if launch.tcp:
        mode = "tcp" if mode == "plain" else f"{mode} tcp"
    return [Record(library.name, library.version, library.fingerprint,
                   Case(row["workload"], row["size"], report["ranks"], mode,
                        row["unit"]),
                   row["placement"], row["hop_ns"], row["samples"])
            for row in report["results"]]


def take_turn(library: Library, launch: Launch, known: list[str],
              args: argparse.Namespace) -> list[Record]:
    """A peer's failure is only reported, but kcomm's is fatal."""
    try:
        if launch.workloads == (STARTUP,):
            return time_startup(library, launch, args)
        return time_workloads(library, launch, known, args)
    except Unsupported:
        return []
    except Failure as failure:
        if library.name == "kcomm":
            raise
        say(f"{library.name}: {failure}")
        return []


def run_rounds(libraries: list[Library], earlier: list[Record],
               args: argparse.Namespace) -> list[Record]:
    launches = plan(args.names, args.sizes, args.ranks, args.mode, args.tcp)
    known = {library.name: library.workloads() for library in libraries}
    for name in args.names:
        if not any(name in each for each in (["all"], SUITES,
                                             *known.values())):
            raise Failure(f"there is no workload or suite {name!r}")
    records: list[Record] = []
    turns = [(launch, library) for launch in launches for library in libraries]
    for _ in range(args.rounds):
        for launch, library in list(turns):
            new = take_turn(library, launch, known[library.name], args)
            if not new:
                turns.remove((launch, library))
            elif args.append:
                results.append(args.append, new)
            records += new
    cases = {record.case for record in records}
    return [record for record in earlier if record.case in cases] + records


def compare(args: argparse.Namespace) -> None:
    if args.report:
        records = results.load(args.report)
    else:
        resumed = args.append and args.append.exists()
        earlier = results.load(args.append) if resumed else []
        libraries = find_libraries(args)
        build_all(libraries)
        if args.build_only:
            return
        records = run_rounds(libraries, earlier, args)
    report = Summary(records).as_json()
    if not report["rows"]:
        raise Failure("there are no steady samples to compare")
    if args.json:
        print(json.dumps(report, indent=2))
    elif args.svg:
        print(chart.draw(report))
    else:
        print_table(report)


if __name__ == "__main__":
    run(compare, parse_arguments())
