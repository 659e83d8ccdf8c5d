# SPDX-License-Identifier: MIT
"""Lets Ctrl-C end the wait for a call that nothing can interrupt."""
from __future__ import annotations

import queue
import threading
from typing import Callable, TypeVar

T = TypeVar("T")


def run_aside(function: Callable[..., T], *args: object) -> T:
    """Call function on another thread, where it goes on if a signal's handler raises here."""
    outcome: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put((function(*args),))
        except BaseException as error:
            outcome.put(error)

    try:
        threading.Thread(target=run, name="kcomm-aside", daemon=True).start()
    except RuntimeError:  # no thread can start, as at exit
        run()
    result = outcome.get()
    if isinstance(result, BaseException):
        raise result
    return result[0]
