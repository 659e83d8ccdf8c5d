# SPDX-License-Identifier: MIT
"""Messages and collectives for parallel programs, on any buffer and with no copy.

    with kcomm.init() as ep:
        ep.world.allreduce(gradient)
"""
from __future__ import annotations

import atexit
import os
import sys
import time
from typing import Any, Iterable, Protocol

from . import _native
from ._aside import run_aside
from ._errors import (Cancelled, Error, InvalidArgument, Mismatch, PeerLost, Timeout,
                      Truncated)
from ._native import NO_PEER, Endpoint, Group, Request, Status, wait_any

__all__ = ["NO_PEER", "Cancelled", "Endpoint", "Error", "Group", "InvalidArgument", "Mismatch",
           "PeerLost", "Request", "Status", "Timeout", "Truncated", "init", "wait_all", "wait_any"]
__version__ = _native.VERSION


class Communicator(Protocol):
    """What init() needs of an mpi4py communicator."""

    def Get_rank(self) -> int: ...
    def Get_size(self) -> int: ...
    def allgather(self, sendobj: Any, /) -> list[Any]: ...


def init(*, name: str | None = None, progress_thread: bool = False,
         comm: Communicator | None = None) -> Endpoint:
    """Join the job, under any launcher or none. Each call makes another endpoint.

    name is what kcommctl shows; the default is the script's. With progress_thread, operations
    advance while the program computes. Inside an MPI program, pass the communicator as comm.
    """
    if name is None:
        name = os.path.basename(sys.argv[0]).encode(errors="replace").decode() or "python"
    if comm is None:
        return run_aside(_native.join, name, progress_thread)
    allgather = comm.allgather
    return _native.join(name, progress_thread, lambda mine: b"".join(allgather(mine)),
                        comm.Get_rank(), comm.Get_size())


def wait_all(requests: Iterable[Request], timeout: float | None = None) -> list[Status]:
    """Wait for all the requests, then return their statuses or raise the first failure."""
    deadline = None if timeout is None else time.monotonic() + timeout
    statuses, failures = [], []
    # A generator may start each one as it goes, and the first may need the last.
    for request in list(requests):
        try:
            statuses.append(request.wait(None if deadline is None else deadline - time.monotonic()))
        except Error as error:
            if isinstance(error, Timeout) or not request.done:
                raise
            failures.append(error)
    if failures:
        raise failures[0]
    return statuses


@atexit.register
def _close_all() -> None:
    # A rank that ends by an uncaught exception has died, and its peers should hear just that.
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        return
    for endpoint in list(_native.open_endpoints):
        endpoint._finalize()
