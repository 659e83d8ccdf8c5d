# SPDX-License-Identifier: MIT
"""Times the stencil and the training example on kcomm and on each MPI, in turn."""

import argparse
import json
import os
import random
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

from command import add_places, built_kcomm, count, run, say
from libraries import BENCH, CACHE, LAUNCHERS, TOP, Failure, Library, find_peer, output_of

WORK = CACHE / "examples"
WIDE = WORK / "wide.svm"
TIMEOUT_S = 120
RANKS = 2

ROWS = {
    "heat-small": ["4", "32", "200000"],
    "heat-wide": ["4", "4096", "5000"],
    "heat-large": ["2048", "2048", "300"],
    "train-small": ["breast_cancer", "-C", "1e6", "--max-steps", "500"],
    "train-large": [str(WIDE), "--max-steps", "10"],
}

# Seconds, by row, placement and library.
Samples = dict[tuple[str, str], dict[str, list[float]]]


def compile_to(target: Path, *words: str | Path) -> None:
    output_of([*shlex.split(os.environ.get("CC", "cc")), "-std=gnu11", "-D_GNU_SOURCE",
               *shlex.split(os.environ.get("CFLAGS", "-O2 -g")), f"-I{TOP}/include",
               f"-I{TOP}/lib", *map(str, words), "-o", str(target)])


def build_heat(libraries: list[Library]) -> None:
    """One object file serves all, and its loops lie alike in each program."""
    compile_to(WORK / "heat.o", "-c", "-falign-functions=64", TOP / "examples/heat.c")
    for library in libraries:
        calls = [] if library.name == "kcomm" else [BENCH / "examples/on_mpi.c"]
        compile_to(WORK / f"heat-{library.name}", WORK / "heat.o", BENCH / "examples/timed.c",
                   *calls, "-Wl,--wrap=kcomm_init,--wrap=kcomm_finalize", *library.flags)


def python_of(mpi: Library) -> str:
    python = str(Path(mpi.launcher or "").with_name("python3"))
    try:
        output_of([python, "-c", "import mpi4py, sklearn"])
    except Failure:
        raise Failure(f"training on {mpi.name} needs mpi4py and scikit-learn in {python}")
    return python


def build_package(kcomm: Library, python: str) -> None:
    include = output_of([python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"])
    shutil.copytree(TOP / "python/kcomm", WORK / "kcomm", dirs_exist_ok=True)
    compile_to(WORK / "kcomm/_native.so", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-plt",
               f"-I{include.strip()}", *sorted(TOP.glob("python/src/*.c")), *kcomm.flags)


def write_wide_data() -> None:
    """20,000 random samples, each with 20 of 500,000 features."""
    chance = random.Random(0)
    with WIDE.open("w") as file:
        for _ in range(20_000):
            features = sorted(chance.sample(range(1, 500_001), 20))
            print(chance.randrange(2), *(f"{feature}:1" for feature in features), file=file)


def placement(kcomm: Library) -> str:
    arguments = ["pingpong", "--sizes", "8", "--samples", "1", "--time", "1ms", "--json"]
    report = kcomm.run(kcomm.launch_prefix(RANKS), arguments, TIMEOUT_S)
    return str(json.loads(report)["results"][0]["placement"])


def run_row(row: str, library: Library, python: str) -> tuple[str, float]:
    """The program's last line, and its seconds."""
    program = [str(WORK / f"heat-{library.name}")]
    if row.startswith("train"):
        program = [python, "-B", str(BENCH / "examples/timed_train.py"),
                   "kcomm" if library.name == "kcomm" else "mpi"]
    env = library.environment() | {"PYTHONPATH": str(WORK), "OMP_NUM_THREADS": "1"}
    output = output_of([*library.launch_prefix(RANKS), *program, *ROWS[row]], env, TIMEOUT_S)
    result, seconds = output.splitlines()[-2:]
    return result, float(seconds)


def take_samples(libraries: list[Library], pythons: dict[str, str], rows: list[str],
                 rounds: int) -> Samples:
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for row in rows:
        results = set()
        after = placement(libraries[0])
        for library in libraries * rounds:
            result, seconds = run_row(row, library, pythons.get(library.name, ""))
            before, after = after, placement(libraries[0])
            samples[row, after if before == after else "unsteady"][library.name].append(seconds)
            results.add(result)
        if len(results) > 1:
            raise Failure(f"the results of {row} differ: {' | '.join(results)}")
    return samples


def print_fastest(libraries: list[Library], samples: Samples) -> None:
    """Runs are long enough for other work to double some, and it never shortens one."""
    print(", ".join(f"{library.name} {library.version}" for library in libraries))
    print(f"{'least ms (of runs)':22}", *(f"{library.name:>12}" for library in libraries), " ratio")
    for (row, cores), taken in sorted(samples.items()):
        fastest = {name: min(times) * 1e3 for name, times in taken.items()}
        cells = [f"{fastest[each.name]:.1f} ({len(taken[each.name])})" if each.name in taken
                 else "?" for each in libraries]
        ratio = ""
        if len(fastest) == len(libraries):
            ratio = f"{min(fastest[mpi.name] for mpi in libraries[1:]) / fastest['kcomm']:6.2f}"
        print(f"{row:12} {cores:9}", *(f"{cell:>12}" for cell in cells), ratio)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev compare examples", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", type=str.lower, metavar="NAME",
        help=f"heat, train, or one of {', '.join(ROWS)} (default: all)")
    add("-r", "--rounds", type=count, default=5, metavar="N", help="turns for each library (5)")
    add_places(parser)
    args = parser.parse_intermixed_args()
    for name in args.names:
        if name not in ("heat", "train", *ROWS):
            parser.error(f"there is no example {name!r}")
    return args


def compare(args: argparse.Namespace) -> None:
    rows = [row for row in ROWS if row.startswith(tuple(args.names or [""]))]
    mpis = [mpi for name in LAUNCHERS if (mpi := find_peer(name, args.prefix))]
    if not mpis:
        raise Failure("pkg-config finds no MPI; try --prefix")
    kcomm = built_kcomm(args.build)
    libraries, pythons = [kcomm, *mpis], {}
    WORK.mkdir(parents=True, exist_ok=True)
    kcomm.build()
    build_heat(libraries)
    if any(row.startswith("train") for row in rows):
        pythons = {mpi.name: python_of(mpi) for mpi in mpis}
        pythons["kcomm"] = pythons[mpis[0].name]
        build_package(kcomm, pythons["kcomm"])
        write_wide_data()
    say(f"timing {', '.join(rows)}")
    print_fastest(libraries, take_samples(libraries, pythons, rows, args.rounds))


if __name__ == "__main__":
    run(compare, parse_arguments())
