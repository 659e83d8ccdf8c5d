# SPDX-License-Identifier: MIT
"""Waits among threads and signals, on two ranks."""
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import kcomm
from support import LONG, JobTest

# Long enough for the main thread to have begun to doze.
DOZING = 0.2


class Waits(JobTest):
    def test_threads_share_an_endpoint(self):
        def converse(tag, group):
            for turn in range(100):
                sent = np.full(LONG // 8 if turn % 20 == 0 else 1, 1000 * tag + turn)
                received = np.empty_like(sent)
                request = self.ep.irecv(received, self.previous, tag)
                self.ep.send(sent, self.next, tag)
                kcomm.wait_any([request])
                group.allreduce(received)
                self.assert_same(received, sent * self.size)

        groups = [self.ep.group(range(self.size)) for _ in range(4)]
        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(len(list(pool.map(converse, range(4), groups))), 4)

    def test_a_wait_lets_other_threads_run(self):
        def send_late():
            time.sleep(DOZING)
            self.ep.send(b"x", self.rank, sync=True)

        with ThreadPoolExecutor() as pool:
            sending = pool.submit(send_late)
            self.assertEqual(self.ep.recv(bytearray(1), self.rank).nbytes, 1)
            sending.result()

    def test_an_idle_wait_sleeps_and_wakes_for_a_message(self):
        if self.rank:
            time.sleep(0.9)
            self.ep.send(b"x", 0)
            return
        self.ep.recv(bytearray(1), 1)
        self.assertLess(self.ep.stats()["sleeps"], 7)

    def test_a_handler_that_returns_does_not_end_the_wait(self):
        signal.signal(signal.SIGALRM, lambda *_: self.ep.send(b"x", self.rank))
        signal.setitimer(signal.ITIMER_REAL, DOZING)
        self.assertEqual(self.ep.recv(bytearray(1), self.rank).nbytes, 1)

    def test_a_handler_closes_the_endpoint(self):
        signal.signal(signal.SIGALRM, lambda *_: self.ep.close())
        signal.setitimer(signal.ITIMER_REAL, DOZING)
        self.assertRaisesRegex(kcomm.Error, "closed", self.ep.probe, self.rank)

    def test_closing_ends_the_waits_of_other_threads(self):
        with ThreadPoolExecutor(3) as pool:
            waits = [pool.submit(self.ep.probe, self.rank) for _ in range(3)]
            time.sleep(DOZING)
            self.ep.close()
            for wait in waits:
                self.assertRaisesRegex(kcomm.Error, "closed", wait.result)

    def test_ctrl_c_withdraws_a_blocking_call(self):
        buffer = bytearray(LONG)
        with self.interrupted(after=DOZING):
            self.ep.recv(buffer, self.rank, 1)
        self.assert_unlocked(buffer)
        with self.interrupted():
            self.ep.send(buffer, self.next, 2, sync=True)
        self.world.barrier()
        self.ep.send(b"a", self.rank, 1)
        self.ep.send(b"bc", self.next, 2)
        self.assertEqual(self.ep.recv(buffer, self.rank, 1).nbytes, 1)
        self.assertEqual(self.ep.recv(buffer, self.previous, 2).nbytes, 2)

    def test_ctrl_c_leaves_a_request_pending(self):
        buffer = bytearray(1)
        request = self.ep.irecv(buffer, self.rank)
        for wait in request.wait, lambda: kcomm.wait_any([request]):
            with self.interrupted():
                wait()
        self.assert_locked(buffer)
        self.ep.send(b"x", self.rank)
        request.wait()
        self.assertEqual(buffer, b"x")

    def test_ctrl_c_with_another_waiter_or_a_progress_thread(self):
        with ThreadPoolExecutor() as pool:
            pool.submit(self.ep.probe, self.rank, 1)
            with self.interrupted(after=DOZING):
                self.ep.probe(self.rank, 2)
            self.ep.send(b"", self.rank, 1)
        with kcomm.init(progress_thread=True) as ep:
            with self.interrupted(after=DOZING):
                ep.probe(self.rank)
            request = ep.world.ibarrier()
            while not request.done:
                time.sleep(0.001)
            request.wait()

    def test_ctrl_c_in_a_collective_gives_its_group_up(self):
        for call in lambda group: group.allreduce(np.zeros(LONG)), lambda group: group.split(0):
            group = self.ep.group([0, 1])
            if self.rank == 0:
                with self.interrupted():
                    call(group)
            self.world.barrier()
            with self.assertRaises(kcomm.Error) as caught:
                call(group)
                group.barrier()
            if self.rank == 1:
                self.assertEqual((type(caught.exception), caught.exception.peer),
                                 (kcomm.PeerLost, 0))

    def test_ctrl_c_while_closing(self):
        ep = kcomm.init()
        if self.rank == 0:
            ep.isend(bytes(LONG), 1, sync=True)
            with self.interrupted():
                ep.close()
        self.world.barrier()
        if self.rank == 1:
            self.assertEqual(ep.recv(bytearray(LONG), 0).nbytes, LONG)
            ep.close()
        self.world.barrier()

    def test_a_peer_that_leaves_is_named(self):
        if self.rank == 0:
            with self.assertRaisesRegex(ConnectionResetError, "rank 1") as caught:
                self.ep.recv(bytearray(1), 1)
            self.assertEqual(caught.exception.peer, 1)
