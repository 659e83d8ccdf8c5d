# SPDX-License-Identifier: MIT
"""Every collective against NumPy: blocking or not, in place or not, with counts or not."""
import itertools

import numpy as np

import kcomm
from support import JobTest

UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum,
          "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def block(rank, count, dtype="i4"):
    return ((np.arange(count) * 7 + rank * 3) % 5 + rank).astype(dtype)


class Groups(JobTest):
    def forms(self, name):
        """Yields a way to call it, each rank's count, and the arguments that give those."""
        post = getattr(self.world, "i" + name)
        for call in getattr(self.world, name), lambda *args, **more: post(*args, **more).wait():
            for count in 0, 3, 70_000:
                yield call, [count] * self.size, {}
                counts = [count * rank for rank in range(self.size)]
                yield call, counts, {"counts": counts}

    def own(self, blocks, counts):
        return blocks[sum(counts[:self.rank]):][:counts[self.rank]]

    def reduced(self, count, op="sum", dtype="i4"):
        blocks = [block(rank, count, dtype) for rank in range(self.size)]
        return UFUNCS[op].reduce(blocks, dtype=dtype)

    def test_broadcast(self):
        for call, counts, _ in self.forms("broadcast"):
            root = self.size - 1
            buffer = block(self.rank, counts[-1])
            buffer.flags.writeable = self.rank != root
            call(buffer, root)
            self.assert_same(buffer, block(root, counts[-1]))

    def test_every_type_and_reduction(self):
        cases = [*itertools.product("bBhHiIlLqQ", UFUNCS), ("?", "or"), ("?", "and"), ("F", "sum"),
                 ("D", "sum"), *itertools.product("efd", ("sum", "prod", "min", "max"))]
        for dtype, op in cases:
            result = np.empty(37, dtype)
            self.world.allreduce(block(self.rank, 37, dtype), result, op)
            self.assert_same(result, self.reduced(37, op, dtype))

    def test_bfloat16_by_name(self):
        halves = (block(self.rank, 9, "f4").view("u4") >> 16).astype("u2")
        self.world.allreduce(halves, dtype="bfloat16", op="SUM")
        self.assert_same((halves.astype("u4") << 16).view("f4"), self.reduced(9))

    def test_reduce_and_allreduce(self):
        for name, where in ("reduce", {"root": self.size - 1}), ("allreduce", {}):
            for call, counts, _ in self.forms(name):
                mine, result = block(self.rank, counts[-1]), np.empty(counts[-1], "i4")
                call(mine, result, **where)
                call(mine, **where)
                if self.rank == where.get("root", self.rank):
                    self.assert_same([mine, result], [self.reduced(counts[-1])] * 2)
                else:
                    self.assert_same(mine, block(self.rank, counts[-1]))

    def test_reduce_scatter(self):
        for call, counts, given in self.forms("reduce_scatter"):
            mine, result = block(self.rank, sum(counts)), np.empty(counts[self.rank], "i4")
            call(mine, result, "max", **given)
            call(mine, op="max", **given)
            expected = self.own(self.reduced(sum(counts), "max"), counts)
            self.assert_same([result, mine[:len(result)]], [expected] * 2)

    def test_gather_and_allgather(self):
        for name, where in ("gather", {"root": self.size - 1}), ("allgather", {}):
            for call, counts, given in self.forms(name):
                mine = block(self.rank, counts[self.rank])
                if self.rank != where.get("root", self.rank):
                    for _ in range(3):
                        call(mine, **where)
                    continue
                results = np.zeros((3, sum(counts)), "i4")
                self.own(results[1], counts)[:] = self.own(results[2], counts)[:] = mine
                for send, recv in zip((mine, None, self.own(results[2], counts)), results):
                    call(send, recv, **where, **given)
                    self.assert_same(recv, np.concatenate([*map(block, range(self.size), counts)]))

    def test_scatter(self):
        for call, counts, given in self.forms("scatter"):
            root, blocks = self.size - 1, block(9, sum(counts))
            blocks.flags.writeable = False
            for in_place in False, self.rank == root:
                result = np.zeros(counts[self.rank], "i4")
                call(blocks if self.rank == root else None, None if in_place else result, root,
                     **given)
                if not in_place:
                    self.assert_same(result, self.own(blocks, counts))

    def test_alltoall(self):
        for call, counts, given in self.forms("alltoall"):
            # What two ranks exchange has the same length each way, as working in place needs.
            counts = [count + counts[self.rank] for count in counts]
            given = {"send_counts": counts, "recv_counts": counts} if given else {}
            labels = np.repeat(np.arange(self.size), counts)
            mine, result = self.rank * 100 + labels, np.empty_like(labels)
            call(mine, result, **given)
            call(mine, send_counts=given.get("send_counts"))
            self.assert_same([mine, result], [labels * 100 + self.rank] * 2)

    def test_split_and_list(self):
        part = self.world.split(self.rank % 2, key=-self.rank)
        ranks = tuple(range(self.rank % 2, self.size, 2))[::-1]
        for group in part, self.ep.group(ranks):
            self.assertEqual((group.ranks, group.rank, group.size),
                             (ranks, ranks.index(self.rank), len(ranks)))
            gathered = np.empty(group.size, int)
            group.allgather(np.array(self.rank), gathered)
            self.assert_same(gathered, ranks)
        self.assertEqual(part.split(0 if part.rank else None) is None, part.rank == 0)
        with self.assertRaisesRegex(ValueError, "color is -1"):
            part.split(-1)

    def test_a_dropped_group_finishes_its_collective(self):
        mine = block(self.rank, 70_000)
        request = self.ep.group(range(self.size)).iallreduce(mine)
        self.assertEqual(kcomm.wait_any([request]), 0)
        request.wait()
        self.assert_same(mine, self.reduced(70_000))

    def test_disagreement_is_an_error(self):
        if self.size == 1:
            self.skipTest("one rank agrees with itself")
        group = self.ep.group(range(self.size))
        with self.assertRaises((kcomm.Mismatch, kcomm.PeerLost)) as caught:
            group.allreduce(np.zeros(4, "f4" if self.rank else "i4"))
        self.assertIn(caught.exception.peer, range(self.size))
        mismatched = np.array(isinstance(caught.exception, kcomm.Mismatch))
        self.world.allreduce(mismatched, op="or")
        self.assertTrue(mismatched)

    def test_bad_arguments(self):
        world, a, many = self.world, np.zeros(12), np.zeros(12 * self.size + 12)
        for kind, words, call in (
                (TypeError, "different types", lambda: world.allreduce(a, np.zeros(12, int))),
                (TypeError, "read-only", lambda: world.allreduce(b"abc")),
                (TypeError, "'>d'", lambda: world.allreduce(a.astype(">f8"))),
                (TypeError, "the max of", lambda: world.allreduce(a.view(complex), op="max")),
                (TypeError, "booleans", lambda: world.allreduce(a > 0)),
                (TypeError, "needs a recv", lambda: world.allgather(a)),
                (TypeError, "both", lambda: world.alltoall(a, +a, [12 // self.size] * self.size)),
                (ValueError, "op is 'mean'", lambda: world.allreduce(a, op="mean")),
                (ValueError, "dtype is", lambda: world.allreduce(a, dtype="real")),
                (ValueError, "whole", lambda: world.allreduce(bytearray(3), dtype="int16")),
                (ValueError, "contiguous", lambda: world.allreduce(a[::2])),
                (ValueError, "96 bytes in send", lambda: world.allreduce(a, np.zeros(11))),
                (ValueError, "overlap", lambda: world.allreduce(a[1:], a[:-1])),
                (ValueError, "root is 99", lambda: world.broadcast(a, 99)),
                (ValueError, "0 counts", lambda: world.allgather(a, many, [])),
                (ValueError, "share out", lambda: world.allgather(a, many, [12] * self.size)),
                (ValueError, "share out", lambda: world.allgather(a, many, [2**70] * self.size)),
                (kcomm.InvalidArgument, "", lambda: world.allreduce(a, op="xor")),
                (kcomm.InvalidArgument, "", lambda: self.ep.group([self.rank] * 2))):
            self.assertRaisesRegex(kind, words, call)
        world.barrier()
