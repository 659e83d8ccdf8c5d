# SPDX-License-Identifier: MIT
"""The library's failures, as exceptions."""
from __future__ import annotations

import errno

from ._native import Status


class Error(OSError):
    """A failure of kcomm's. peer is the rank concerned, and nbytes the message's length."""

    peer: int | None = None
    nbytes: int | None = None

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class PeerLost(Error, ConnectionResetError):
    """The peer died, closed its endpoint, gave the group up, or cannot be reached."""


class Truncated(Error):
    """The buffer was too short. It holds the start of the message."""


class Cancelled(Error):
    """The operation was withdrawn."""


class Mismatch(Error):
    """The members of a group disagree on a collective."""


class Timeout(Error, TimeoutError):
    """A wait ran out of time. The operation is still pending."""


class InvalidArgument(Error, ValueError):
    """The library refused an argument or a setting."""


_CLASSES: dict[int, type[Error]] = {
    errno.ECONNRESET: PeerLost,
    errno.EMSGSIZE: Truncated,
    errno.ECANCELED: Cancelled,
    errno.EPROTO: Mismatch,
    errno.ETIMEDOUT: Timeout,
    errno.EINVAL: InvalidArgument,
}

for _class in Error, *_CLASSES.values():
    _class.__module__ = "kcomm"


def make_error(number: int, message: str, status: Status | None) -> Error:
    error = _CLASSES.get(number, Error)(number, message)
    if status is not None:
        error.peer = status.peer if status.peer >= 0 else None
        error.nbytes = status.nbytes
    return error
