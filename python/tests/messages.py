# SPDX-License-Identifier: MIT
"""Messages, requests, and the lifetimes of their buffers."""
import array
import errno
import mmap
import os
import pickle
import weakref

import numpy as np

import kcomm
from support import LONG, JobTest


class Messages(JobTest):
    def pass_on(self, send, recv):
        request = self.ep.isend(send, self.next, 5)
        status = self.ep.recv(recv, self.previous, 5)
        request.wait()
        return status

    def test_any_buffer(self):
        for size in 0, 8, LONG:
            sent, expected = bytes([self.rank]) * size, bytes([self.previous]) * size
            for recv in (bytearray(size), memoryview(bytearray(size)), np.ones(size // 8),
                         array.array("B", bytes(size)), mmap.mmap(-1, size + 1)):
                status = self.pass_on(sent, recv)
                self.assertEqual((status.peer, status.tag, status.nbytes), (self.previous, 5, size))
                self.assertEqual(bytes(recv)[:size], expected)

    def test_strided_arrays_travel_in_c_order(self):
        views = (lambda a: a[:, 3], lambda a: a[::-1, 1:5, ::2], lambda a: a.T,
                 lambda a: a[::2, ::2, ::2, ::2], lambda a: a[1:2, :, :, 4], lambda a: a[:0, ::2])
        block = np.arange(6 * 7 * 8 * 90).reshape(6, 7, 8, 90)
        for view in views:
            packed = np.zeros(view(block).shape, block.dtype)
            self.pass_on(view(block + self.rank), packed)
            self.assert_same(packed, view(block + self.previous))
            target, expected = np.zeros_like(block), np.zeros_like(block)
            self.pass_on(view(block).copy(), view(target))
            view(expected)[...] = view(block)
            self.assert_same(target, expected)

    def test_wildcards_probe_and_extreme_tags(self):
        for tag in 0, 2**64 - 1:
            self.ep.send(b"abc", peer=np.int32(self.next), tag=tag)
        self.assertEqual(self.ep.recv(bytearray(3), tag=2**64 - 1).tag, 2**64 - 1)
        self.assertEqual(repr(self.ep.probe()), f"Status(peer={self.previous}, tag=0, nbytes=3)")
        self.assertEqual(self.ep.iprobe(self.previous, 0).wait().nbytes, 3)
        self.assertEqual(self.ep.recv(bytearray(9)).peer, self.previous)
        self.assertEqual(self.ep.recv(bytearray(9), kcomm.NO_PEER).nbytes, 0)

    def test_sync_waits_for_the_receive(self):
        request = self.ep.isend(b"x", self.next, sync=True)
        self.assertIsNone(request.test())
        self.assertRaises(kcomm.Timeout, request.wait, 0.01)
        self.world.barrier()
        self.ep.recv(bytearray(1))
        self.assertEqual(request.wait().peer, self.next)
        self.assertTrue(request.done)

    def test_truncation_names_the_peer(self):
        self.ep.send(b"abcdef", self.next)
        short = bytearray(2)
        with self.assertRaisesRegex(kcomm.Truncated, "6 bytes") as caught:
            self.ep.recv(short)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.errno, error.peer, error.nbytes, short),
                         (errno.EMSGSIZE, self.previous, 6, b"ab"))

    def test_wait_any_and_wait_all(self):
        requests = [self.ep.irecv(bytearray(1), self.previous, tag) for tag in range(3)]
        self.assertRaises(TimeoutError, kcomm.wait_any, requests, timeout=0.01)
        self.world.barrier()
        self.ep.send(b"x", self.next, 1)
        self.assertEqual(kcomm.wait_any(requests), 1)
        self.assertRaises(kcomm.Timeout, kcomm.wait_all, requests, 0)
        self.world.barrier()
        self.ep.send(b"too long", self.next, 0)
        self.ep.send(b"x", self.next, 2)
        self.assertRaises(kcomm.Truncated, kcomm.wait_all, requests)
        self.assertTrue(requests[2].done)
        self.assertEqual([status.tag for status in kcomm.wait_all(requests[1:])], [1, 2])

    def test_cancel_unlocks(self):
        buffer = bytearray(8)
        request = self.ep.irecv(buffer)
        self.assert_locked(buffer)
        request.cancel()
        self.assert_unlocked(buffer)
        for _ in range(2):
            self.assertRaises(kcomm.Cancelled, request.wait)
            request.cancel()

    def test_a_dropped_request_keeps_its_buffer(self):
        sent, received = np.full(LONG, self.rank, "u1"), np.empty(LONG, "u1")
        alive = weakref.ref(sent)
        self.ep.isend(sent, self.next)
        del sent
        self.assertIsNotNone(alive())
        self.world.barrier()
        self.ep.recv(received)
        self.assertTrue((received == self.previous).all())
        while alive() is not None:
            self.ep.progress()

    def test_dropped_requests_do_not_pile_up(self):
        stuck, buffers = bytearray(1), [bytearray(1) for _ in range(100)]
        self.ep.irecv(stuck, self.rank, 1)
        for buffer in buffers:
            self.ep.irecv(buffer, self.rank, 0)
            self.ep.send(b"x", self.rank, 0, sync=True)
        for buffer in buffers[:-2]:
            self.assertEqual(buffer, b"x")
            self.assert_unlocked(buffer)
        self.assert_locked(stuck)
        self.ep.close()
        self.assert_unlocked(stuck)

    def test_a_closed_endpoint(self):
        self.ep.send(b"x", self.rank, 1)
        done, pending = self.ep.irecv(bytearray(1), self.rank, 1), self.ep.irecv(bytearray(1), 0, 2)
        done.wait()
        self.world.barrier()
        self.ep.close()
        self.assertEqual(done.wait().tag, 1)
        for call in pending.wait, self.world.barrier, self.ep.probe, self.ep.stats:
            self.assertRaisesRegex(kcomm.Error, "closed", call)

    def test_an_argument_that_closes_the_endpoint(self):
        ep = self.ep

        class Peer:
            def __index__(self):
                ep.close()
                return 0

        self.assertRaisesRegex(kcomm.Error, "closed", ep.send, b"x", Peer())

    def test_a_forked_child_leaves_the_endpoint_alone(self):
        child = os.fork()
        if not child:
            try:
                self.ep.send(b"x", 0)
            except kcomm.Error as error:
                self.ep.close()
                os._exit(error.errno)
            finally:
                os._exit(0)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), errno.ECHILD)
        self.pass_on(b"x", bytearray(1))
        self.assertGreater(self.ep.stats()["eager_sent"], 0)

    def test_bad_arguments(self):
        ep, buffer = self.ep, bytearray(1)
        gappy = np.zeros((3,) * 5)[::2, ::2, ::2, ::2, ::2]
        for kind, words, call in (
                (TypeError, "bytes-like", lambda: ep.send("text", 0)),
                (TypeError, "read-only bytes", lambda: ep.recv(b"x")),
                (TypeError, "pickle", lambda: ep.recv(np.array([{}]))),
                (TypeError, "required argument 'peer'", lambda: ep.send(buffer)),
                (TypeError, "multiple values", lambda: ep.send(buffer, 0, peer=0)),
                (TypeError, "keyword argument 'dest'", lambda: ep.send(buffer, dest=0)),
                (TypeError, "at most 3", lambda: ep.recv(buffer, 0, 0, 0)),
                (TypeError, "not a Request", lambda: kcomm.wait_any([None])),
                (TypeError, "cannot create", kcomm.Request),
                (ValueError, "tag is -1", lambda: ep.send(buffer, 0, -1)),
                (ValueError, "out of range", lambda: ep.send(buffer, 2**32)),
                (ValueError, "4 axes", lambda: ep.send(gappy, 0)),
                (ValueError, "no request", lambda: kcomm.wait_any([])),
                (kcomm.InvalidArgument, "99", lambda: ep.send(buffer, 99))):
            self.assertRaisesRegex(kind, words, call)
        self.assert_unlocked(buffer)
