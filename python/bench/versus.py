# SPDX-License-Identifier: MIT
"""Times the same loops on kcomm and on mpi4py's buffer calls.

    mpirun -n 2 --bind-to core python3 versus.py

The two take turns in one job, sample by sample, so that both meet the same machine.
"""
import argparse
import statistics
import time
from typing import Any, Callable, NamedTuple

import mpi4py
import numpy as np

import kcomm

SAMPLES = 41


class Library(NamedTuple):
    """Both libraries take the same positional arguments, so nothing stands in between."""

    rank: int
    size: int
    send: Callable[..., Any]
    recv: Callable[..., Any]
    allreduce: Callable[..., Any]
    barrier: Callable[[], Any]


def ping_pong(library: Library, mine: Any, theirs: Any, turns: int = 2000) -> float:
    """Seconds one way."""
    send, recv, peer = library.send, library.recv, library.rank ^ 1
    mine[0], theirs[0] = library.rank + 1, 0
    library.barrier()
    start = time.perf_counter()
    if library.rank < peer:
        for _ in range(turns):
            send(mine, peer, 0)
            recv(theirs, peer, 0)
    else:
        for _ in range(turns):
            recv(theirs, peer, 0)
            send(mine, peer, 0)
    elapsed = time.perf_counter() - start
    assert theirs[0] == peer + 1
    return elapsed / turns / 2


def allreduce(library: Library, mine: Any, total: Any, turns: int = 40) -> float:
    call = library.allreduce
    mine[:], total[:] = library.rank + 1, 0
    library.barrier()
    start = time.perf_counter()
    for _ in range(turns):
        call(mine, total)
    elapsed = time.perf_counter() - start
    assert (total == library.size * (library.size + 1) / 2).all()
    return elapsed / turns


ROWS: list[tuple[str, Callable[..., float], Callable[[], Any]]] = [
    ("8 B ping-pong, NumPy", ping_pong, lambda: np.zeros(1)),
    ("8 B ping-pong, bytearray", ping_pong, lambda: bytearray(8)),
    ("1 MiB allreduce, float64", allreduce, lambda: np.zeros((1 << 20) // 8)),
]


def load() -> tuple[Library, Library]:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--single", action="store_true",
                        help="let MPI give up thread safety, which mpi4py has by default")
    mpi4py.rc.threads = not parser.parse_args().single
    from mpi4py.MPI import COMM_WORLD as comm
    if comm.size % 2:
        parser.error("start an even number of ranks")
    ep = kcomm.init(comm=comm)
    return (Library(ep.rank, ep.size, ep.send, ep.recv, ep.world.allreduce, ep.world.barrier),
            Library(comm.rank, comm.size, comm.Send, comm.Recv, comm.Allreduce, comm.Barrier))


def main() -> None:
    libraries = load()
    lines = [f"{'median, in us':24} {'kcomm':>9} {'mpi4py':>9} {'ratio':>6}"]
    for name, workload, make in ROWS:
        buffers = make(), make()
        pairs = [[workload(library, *buffers) for library in libraries] for _ in range(1 + SAMPLES)]
        ours, theirs = (statistics.median(samples) * 1e6 for samples in zip(*pairs[1:]))
        lines.append(f"{name:24} {ours:9.3f} {theirs:9.3f} {theirs / ours:6.2f}")
    if libraries[0].rank == 0:
        print("\n".join(lines))


if __name__ == "__main__":
    main()
