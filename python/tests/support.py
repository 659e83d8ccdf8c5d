# SPDX-License-Identifier: MIT
"""What the tests share. Every rank of a job runs every case, each on an endpoint of its own."""
import contextlib
import os
import signal
import threading
import time
import unittest

import numpy as np

import kcomm

# Too long to be sent before its receive is posted.
LONG = 1 << 20


def main_thread_is_asleep() -> bool:
    with open("/proc/self/status", "rb") as status:
        return b"\nState:\tS" in status.read()


class JobTest(unittest.TestCase):
    def setUp(self):
        self.ep = kcomm.init()
        self.addCleanup(self.ep.close)
        self.rank, self.size, self.world = self.ep.rank, self.ep.size, self.ep.world
        self.next, self.previous = (self.rank + 1) % self.size, (self.rank - 1) % self.size

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected)

    def assert_locked(self, buffer):
        self.assertRaises(BufferError, buffer.append, 0)

    def assert_unlocked(self, buffer):
        buffer.append(0)

    @contextlib.contextmanager
    def interrupted(self, after=0.02):
        """The block must end by a Ctrl-C, which finds it asleep after so many seconds or more."""
        def press() -> None:
            entered.wait()
            time.sleep(after)
            while not main_thread_is_asleep():
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        entered, user = threading.Event(), threading.Thread(target=press)
        # A job that was started in the background ignores it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        user.start()
        with self.assertRaises(KeyboardInterrupt):
            entered.set()
            yield
        user.join()
