# SPDX-License-Identifier: MIT
"""Writes, into a folder, an exchange of each kind for wire.c to start from."""

import struct
import sys
from pathlib import Path

(MESSAGE, AM, PUT, GET, ATOMIC, READY, DATA, WROTE, ACK, CANCEL, CARD, CREDIT,
 STARVED, PING, PONG, PACE) = range(16)
HAS_DATA, HAS_ID, LARGE, HAS_HEADER, SYNC = (1 << bit for bit in range(4, 9))
BY_ID, TILED = 1 << 12, 1 << 14
PACKET, LONG, SETTLE, BYE = range(4)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def frame(control: int, word: int, body: bytes = b"",
          kind: int = PACKET) -> bytes:
    padding = bytes(-len(body) % 8 if kind == PACKET else 0)
    return struct.pack("<IIQ", control, len(body) | kind << 24,
                       word) + body + padding


def offer(tag: int) -> bytes:
    return frame(MESSAGE | HAS_ID | LARGE, tag, words(9, 300, 0, 0))


# The endpoint numbers its five sends and one-sided operations from 1.
GET_ID, NEXT_ID = 4, 6
TILE = words(8, 1, 4, 0, 0, 0, 16, 0, 0, 0)
SEEDS = [
    *(frame(MESSAGE | HAS_DATA, tag, bytes(21)) * 2 for tag in range(5)),
    *(offer(tag) + frame(DATA, NEXT_ID, bytes(101), LONG)
      + frame(DATA, NEXT_ID, bytes(199)) for tag in range(3)),
    frame(MESSAGE | HAS_ID | SYNC, 9, words(9)) + frame(CANCEL, 9),
    frame(AM | HAS_HEADER, 0, words(8, 1, 2)),
    frame(PUT | BY_ID, 9, words(0, 8, 8, 0, 0, 1)),
    frame(PUT | BY_ID | LARGE, 9, words(0, 8, 300, 0, 0))
    + frame(DATA, NEXT_ID, bytes(300), LONG),
    frame(GET | BY_ID, 9, words(0, 0, 20000, 0, 0)),
    frame(GET | BY_ID | TILED, 9, words(0, 0, 32, 0, 0) + TILE),
    frame(ATOMIC | BY_ID | 7 << 24, 9, words(0, 8, 1, 0, 0)),
    *(frame(READY, work, words(9, 0, 20000, 0, 0, 0))
      + frame(ACK, work, words(0, 0)) for work in range(1, 6)),
    frame(DATA, GET_ID, bytes(999), LONG) + frame(WROTE, GET_ID),
    frame(CARD, 0, words(1, 64)) + frame(CREDIT, 8) + frame(STARVED, 0)
    + frame(PING, 1) + frame(PONG, 0) + frame(PACE, 9),
    frame(0, 0, kind=SETTLE) + frame(0, 0, kind=BYE),
]

for number, seed in enumerate(SEEDS):
    (Path(sys.argv[1]) / f"seed-{number}").write_bytes(seed)
