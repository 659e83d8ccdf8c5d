# SPDX-License-Identifier: MIT
"""Usage: seeds.py TARGET FOLDER. Writes the inputs that a target starts from."""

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
PACKETS = [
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

HEAP = 1 << 16  # where a heap's first block is
LOCAL_PACKETS = [
    *(frame(MESSAGE | HAS_ID | LARGE, tag, words(9, 20000, 1, HEAP))
      for tag in range(3)),
    *(frame(READY, work, words(9, 0, 20000, 1, HEAP, 0))
      for work in range(1, 6)),
    frame(MESSAGE, 0, bytes(2000), BYE) + bytes(30),
]

# A greeting starts with its magic number, version, link and timeout.
GREETINGS = [struct.pack("<HHIq", 0x636b, 1, 0, timeout) + bytes(140)
             for timeout in (0, 30 * 10**9, 2**63 - 2)]


def note(kind: int, segment: int, length: int = 0) -> bytes:
    return struct.pack("<BII104xQ8x", segment, kind, 1, length)


HELLO = note(0, 0)
NOTES = [HELLO + note(1, 3) + note(2, 2) + note(3, 2) + note(4, 0),
         HELLO + note(5, 1) + note(5, 2, 4096)]

INIT = b"cmd=response_to_init pmi_version=1 rc=0"
REPLIES = [
    INIT + b" kcomm=1\ncmd=kcomm_gathered rc=0\n" + b"0123abcd\n" * 3,
    INIT + b" kcomm=1\ncmd=kcomm_gathered rc=-1 lost=2\n",
    INIT + b"\ncmd=maxes vallen_max=1024\ncmd=my_kvsname kvsname=a\n"
    b"cmd=put_result rc=0\ncmd=barrier_out\n"
    + b"cmd=get_result rc=0 value=0123abcd\n" * 2,
]
REQUESTS = [
    b"cmd=init pmi_version=1\ncmd=get_maxes\ncmd=get_my_kvsname\n"
    b"cmd=get_appnum\ncmd=get_universe_size\ncmd=finalize\n",
    b"cmd=put key=a value=b\ncmd=barrier_in\n\0"
    b"cmd=barrier_in\ncmd=get key=a\n",
    b"cmd=kcomm_allgather value=01\n\0" * 2,
    b"cmd=kcomm_lost rank=1\ncmd=barrier_in\n\0cmd=abort exitcode=3\n",
]

# Every count and flag is 1, or else all bits are set.
PAGES = [struct.pack("<I", word) * 1800 for word in (1, 2**32 - 1)]

TEXTS = [text.encode() for text in (
    "-12", " 1.5 GiB", "18446744073709551615", "0.5\u00b5s", "2562047h",
    "forever", "On", "require", "tcp, shm", "eth*,10.1.0.0/16,fd00::/8",
    "TRANSPORT")]

SEEDS = {
    "address": [bytes([sealed]) + b"kc\1" + bytes(range(80))
                for sealed in (0, 1)],
    "frames": PACKETS,
    "hello": [bytes([genuine]) + greeting
              for genuine in (0, 1) for greeting in GREETINGS],
    "key": [bytes([flags]) + bytes(64) + struct.pack("<BQH", how, 8, 100)
            for flags in (1, 3, 7) for how in range(4)],
    "notes": [bytes([genuine]) + notes
              for genuine in (0, 1) for notes in NOTES],
    "numbers": TEXTS,
    "pmi_client": REPLIES,
    "pmi_server": REQUESTS,
    "ring": PACKETS + LOCAL_PACKETS,
    "settings": TEXTS,
    "sizes": [b"8,4k,1M", b"0-1G"],
    "status": [bytes([how]) + page for how in range(8) for page in PAGES],
    "welcome": [bytes([genuine, leads]) + greeting for genuine in (0, 1)
                for leads in (0, 1) for greeting in GREETINGS],
}

for number, seed in enumerate(SEEDS[sys.argv[1]]):
    (Path(sys.argv[2]) / f"seed-{number}").write_bytes(seed)
