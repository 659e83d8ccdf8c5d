# SPDX-License-Identifier: MIT
"""Runs the training example on kcomm or on mpi4py, and prints the seconds that its steps took.

    timed_train.py kcomm|mpi [ARGUMENT]...
"""
import contextlib
import importlib
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any


class World:
    """The collectives that the example uses, by MPI's buffer calls, in place."""

    def __init__(self) -> None:
        import mpi4py
        mpi4py.rc.threads = False
        from mpi4py import MPI
        self.mpi, self.comm = MPI, MPI.COMM_WORLD
        self.rank, self.size = self.comm.rank, self.comm.size
        self.barrier, self.broadcast = self.comm.Barrier, self.comm.Bcast

    def reduce(self, values: Any) -> None:
        if self.rank:
            self.comm.Reduce(values, None)
        else:
            self.comm.Reduce(self.mpi.IN_PLACE, values)

    def allreduce(self, values: Any, op: str) -> None:
        self.comm.Allreduce(self.mpi.IN_PLACE, values, getattr(self.mpi, op.upper()))

    def allgather(self, mine: Any, everyones: Any, counts: Any = None) -> None:
        if counts is None:
            self.comm.Allgather(mine, everyones)
        else:
            self.comm.Allgatherv(mine, (everyones, counts))


def main() -> None:
    if sys.argv.pop(1) == "mpi":
        endpoint = contextlib.nullcontext(SimpleNamespace(world=World()))
        stand_in: Any = SimpleNamespace(init=lambda: endpoint)
        sys.modules["kcomm"] = stand_in
    sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "examples"))
    train: Any = importlib.import_module("train")
    prepare, lead = train.Trainer.__init__, train.Trainer.lead

    def prepare_and_meet(trainer: Any, *arguments: Any) -> None:
        prepare(trainer, *arguments)
        trainer.world.barrier()

    def lead_on_the_clock(trainer: Any, max_steps: int) -> Any:
        start = time.perf_counter()
        model = lead(trainer, max_steps)
        print(f"{time.perf_counter() - start:.6f}")
        return model

    train.Trainer.__init__, train.Trainer.lead = prepare_and_meet, lead_on_the_clock
    train.main()


if __name__ == "__main__":
    main()
