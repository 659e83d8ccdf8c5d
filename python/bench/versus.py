# SPDX-License-Identifier: MIT
"""Times the same loops on kcomm and on mpi4py's buffer calls.

    mpirun -n 2 --bind-to core python3 versus.py

The two take turns in one job, sample by sample, so that both meet the same machine.
A ratio is the median over those pairs.
"""
import argparse
import functools
import statistics
import time
from typing import Any, Callable, NamedTuple

import mpi4py
import numpy as np

import kcomm

SAMPLES = 21
SAMPLE_SECONDS = 0.002
WINDOW = 64
LENGTHS = (8, 1000, 100_008, 1 << 20)

Call = Callable[..., Any]
Turn = Callable[[], Any]


class Library(NamedTuple):
    """Both libraries take the same positional arguments, so nothing stands in between."""

    rank: int
    send: Call
    recv: Call
    isend: Call
    irecv: Call
    wait_all: Call
    barrier: Call
    collectives: dict[str, Call]


def ping_pong(library: Library, mine: Any, theirs: Any) -> Turn:
    send, recv, peer = library.send, library.recv, library.rank ^ 1

    def ping() -> None:
        send(mine, peer, 0)
        recv(theirs, peer, 0)

    def pong() -> None:
        recv(theirs, peer, 0)
        send(mine, peer, 0)

    return pong if library.rank else ping


def window(library: Library, mine: Any, theirs: Any) -> Turn:
    """Both ways at once."""
    isend, irecv, peer = library.isend, library.irecv, library.rank ^ 1
    places = [theirs, *(theirs.copy() for _ in range(WINDOW - 1))]
    return lambda: library.wait_all([irecv(place, peer, 0) for place in places] +
                                    [isend(mine, peer, 0) for _ in places])


class Row(NamedTuple):
    name: str
    prepare: Callable[[Library, Any, Any], Turn]
    given: Any
    taken: Any
    last: tuple[int, int]  # of what each rank takes, if rank r gives r + 1
    steps: int = 1  # in a turn


def collective(name: str, length: int, given: int, taken: int, last: tuple[int, int]) -> Row:
    def prepare(library: Library, mine: Any, theirs: Any) -> Turn:
        buffers = (theirs if library.rank else mine,) if name == "broadcast" else (mine, theirs)
        return functools.partial(library.collectives[name], *buffers)

    return Row(f"{name} {length} B", prepare, np.zeros(given * length // 8),
               np.zeros(taken * length // 8), last)


def rows() -> list[Row]:
    """A collective's length is that of a block."""
    every = [Row("ping-pong 8 B, bytearray", ping_pong, bytearray(8), bytearray(8), (2, 1), 2)]
    for name, prepare, steps in ("ping-pong", ping_pong, 2), ("window", window, WINDOW):
        every += [Row(f"{name} {length} B", prepare, np.zeros(length // 8), np.zeros(length // 8),
                      (2, 1), steps) for length in LENGTHS]
    every.append(Row("barrier", lambda library, *_: library.barrier, [0], [0], (0, 0)))
    for name, given, taken, last in [
            ("broadcast", 1, 1, (0, 1)), ("reduce", 1, 1, (3, 0)), ("allreduce", 1, 1, (3, 3)),
            ("reduce-scatter", 2, 1, (3, 3)), ("gather", 1, 2, (2, 0)), ("scatter", 2, 1, (1, 1)),
            ("allgather", 1, 2, (2, 2)), ("alltoall", 2, 2, (2, 2))]:
        every += [collective(name, length, given, taken, last) for length in LENGTHS]
    return every


def sample(library: Library, row: Row, turn: Turn, turns: int) -> float:
    """Seconds for a turn, until both ranks are done."""
    row.taken[-1] = 0
    library.barrier()
    start = time.perf_counter()
    for _ in range(turns):
        turn()
    library.barrier()
    elapsed = time.perf_counter() - start
    assert row.taken[-1] == row.last[library.rank], row.name
    return elapsed / turns


def compare(libraries: tuple[Library, Library], row: Row) -> str:
    ours = libraries[0]
    row.given[:] = [ours.rank + 1] * len(row.given)
    sides = [(library, row, row.prepare(library, row.given, row.taken)) for library in libraries]
    seconds = np.array([min(sample(*side, 4) for side in sides * 2)])
    ours.collectives["broadcast"](seconds)
    turns = int(SAMPLE_SECONDS / seconds[0]) + 1
    pairs = [[sample(*side, turns) for side in sides] for _ in range(SAMPLES)]
    first, second = (statistics.median(each) * 1e6 / row.steps for each in zip(*pairs))
    ratio = statistics.median(theirs / mine for mine, theirs in pairs)
    return f"{row.name:26} {first:9.3f} {second:9.3f} {ratio:6.2f}"


def wait_all(requests: list[kcomm.Request]) -> None:
    for request in requests:
        request.wait()


def load() -> tuple[Library, Library]:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--single", action="store_true",
                        help="let MPI give up thread safety, which mpi4py has by default")
    mpi4py.rc.threads = not parser.parse_args().single
    from mpi4py.MPI import COMM_WORLD as comm, Request
    if comm.size != 2:
        parser.error("start two ranks")
    ep = kcomm.init(comm=comm)
    names = {"broadcast": "Bcast", "reduce-scatter": "Reduce_scatter_block"} | {
        name: name.title()
        for name in ("reduce", "allreduce", "gather", "scatter", "allgather", "alltoall")}
    return (Library(ep.rank, ep.send, ep.recv, ep.isend, ep.irecv, wait_all, ep.world.barrier,
                    {name: getattr(ep.world, name.replace("-", "_")) for name in names}),
            Library(comm.rank, comm.Send, comm.Recv, comm.Isend, comm.Irecv, Request.Waitall,
                    comm.Barrier, {name: getattr(comm, call) for name, call in names.items()}))


def main() -> None:
    libraries = load()
    lines = [f"{'median, in us':26} {'kcomm':>9} {'mpi4py':>9} {'ratio':>6}"]
    lines += [compare(libraries, row) for row in rows()]
    if libraries[0].rank == 0:
        print("\n".join(lines))


if __name__ == "__main__":
    main()
