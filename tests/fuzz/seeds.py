# SPDX-License-Identifier: MIT
"""Usage: seeds.py TARGET FOLDER. Writes the inputs that a target starts from."""

import struct
import sys
from pathlib import Path

(MESSAGE, AM, PUT, GET, ATOMIC, READY, DATA, WROTE, ACK, CANCEL, CREDIT,
 STARVED, PING, PONG, TALLY, EARLY) = range(16)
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


def offer(tag: int, length: int, address: int = 0, offset: int = 0) -> bytes:
    return frame(MESSAGE | HAS_ID | LARGE, tag,
                 words(9, length, address, offset, 0))


def access(control: int, *fields: int, rest: bytes = b"") -> bytes:
    """On the region with id 0. The fields are an offset and an offer."""
    return frame(control | BY_ID, 9, words(0, *fields).ljust(48, b"\0") + rest)


def ready(work: int, address: int = 0, offset: int = 0) -> bytes:
    return frame(READY, work, words(9, 0, 20000, address, offset, 0))


def ack(work: int) -> bytes:
    return frame(ACK, work, words(0, 0))


# The victim numbers its five sends and one-sided operations from 1.
SEND_ID, SYNC_ID, PUT_ID, GET_ID, ATOMIC_ID, NEXT_ID = range(1, 7)
TILE = words(8, 1, 4, 0, 0, 0, 16, 0, 0, 0)
# What a sound peer may send on any transport.
PACKETS = [
    *([frame(MESSAGE | HAS_DATA, tag, bytes(21))] * 2 for tag in range(5)),
    *([offer(tag, 300), frame(DATA, NEXT_ID, bytes(101)),
       frame(DATA, NEXT_ID, bytes(199))] for tag in range(3)),
    [frame(MESSAGE | HAS_ID | SYNC, 9, words(9)), frame(CANCEL, 9)],
    [frame(AM | HAS_HEADER, 0, words(8, 1, 2))],
    [access(PUT, 8, 8, rest=words(1))],
    [access(PUT | LARGE, 8, 300), frame(DATA, NEXT_ID, bytes(300))],
    [access(GET, 0, 20000)],
    [access(GET | TILED, 0, 32, rest=TILE)],
    [access(ATOMIC | 7 << 24, 8, 1)],
    *([ready(work), ack(work)] for work in (SEND_ID, PUT_ID)),
    [ack(SYNC_ID), ack(ATOMIC_ID), frame(DATA, GET_ID, bytes(999))],
    [frame(CREDIT, 8), frame(STARVED, 0), frame(PING, 1), frame(PONG, 0),
     frame(TALLY, 0)],
]
STREAMS = [b"".join(packets) for packets in PACKETS]

TCP_STREAMS = [
    offer(0, 300) + frame(DATA, NEXT_ID, bytes(300), LONG),
    frame(DATA, GET_ID, bytes(999), LONG),
    frame(0, 0, kind=SETTLE) + frame(0, 0, kind=BYE),
]

HEAP = 1 << 16  # where a heap's first block is
LOCAL_STREAMS = [
    *(offer(tag, 20000, 1, HEAP) for tag in range(3)),
    offer(0, 20000) + frame(EARLY, 9, bytes(999)),
    *(ready(work, 1, HEAP) for work in (SEND_ID, PUT_ID)),
    frame(MESSAGE, 0, bytes(2000), BYE) + bytes(30),
]

# The steps of carrier.c, their flags, and the kinds of signal.
NAME, SEND, SIGNAL, COMPLETE, FAIL, CLOG, WAIT = range(7)
ASIDE, DAMAGED, HELD = 16, 32, 64
RECEIPT, PULL, PUSH, ANSWER = range(1, 5)


def sends(flags: int, packets: list[bytes]) -> bytes:
    return b"".join(bytes([SEND | flags]) + packet for packet in packets)


def signal(kind: int, key: int = 0, length: int = 0) -> bytes:
    return struct.pack("<BBBBHH", SIGNAL, kind, 0, key, 0, length)


DONE = bytes([COMPLETE, 0])
# Each begins with whether the link is open. The victim's keys count from 1.
SCRIPTS = [
    *(b"\1" + sends(0, packets) for packets in PACKETS),
    b"\1" + sends(HELD, PACKETS[0]) + sends(0, PACKETS[1]),
    b"\1" + sends(DAMAGED, PACKETS[0][:1]) + bytes(33),
    b"\0" + sends(ASIDE, PACKETS[0]) + bytes([NAME]) + signal(RECEIPT),
    b"\1" + signal(PULL, 1, 8192) + DONE + sends(0, [ack(SEND_ID)]),
    b"\1" + signal(PUSH, 3, 8192) + DONE + sends(0, [frame(WROTE, GET_ID)]),
    b"\1" + sends(0, [offer(0, 20000, 1, 1)]) + DONE * 3,
    b"\1" + sends(0, [access(GET, 0, 20000, 1, 1)])
    + (signal(ANSWER) + DONE + signal(ANSWER)) * 3,
    b"\1" + signal(PULL, 2, 100) + bytes([FAIL, 0, WAIT]),
    b"\1" + bytes([CLOG]) + sends(0, [access(GET, 0, 20000)])
    + bytes([WAIT, WAIT, CLOG]),
]

# For verbs.c: a long packet, a spill, an immediate and a read; or each greeting.
VERBS_STEPS = [struct.pack("<BHBBB", 0, 16000, 5, 2, 4) * 3,
               *(struct.pack("<BH6xH10x", 1, length, greeting)
                 for greeting, length in ((1, 64), (2, 0), (3, 0)))]

# For group.c. Member 0 is the victim, and a step's high bits are its member.
DESCRIBE, POST, TURN, DAMAGE, NOTICE = range(5)
SEAT, MARK, CELL, LENGTHS, HEAD = range(5)


def describe(kind: int, count: int, uneven: int = 0) -> bytes:
    """Member 1 is its root."""
    return struct.pack("<BBBBH", DESCRIBE, kind, 1, uneven, count)


def collective(kind: int, count: int, uneven: int = 0) -> bytes:
    """The others post it."""
    return (describe(kind, count, uneven)
            + bytes([POST | 1 << 4, POST | 2 << 4]))


def harm(part: int, offset: int) -> bytes:
    return bytes([DAMAGE | 1 << 4, part, 0, offset]) + words(1)


FINISH = bytes([POST, *[TURN, TURN | 1 << 4, TURN | 2 << 4] * 8])
GROUPS = [
    *(collective(kind, 30000, 1) + FINISH + collective(kind, 100)
      for kind in range(9)),
    *(collective(kind, count, count > 100) + harm(part, offset) + end
      for kind, count, part, offset in (
          (3, 8, SEAT, 8), (1, 60000, MARK, 0), (7, 100, CELL, 0),
          (8, 100, CELL, 40), (8, 20000, LENGTHS, 0), (0, 0, HEAD, 0))
      for end in (b"", FINISH)),
    *(bytes([NOTICE | 1 << 4, topic]) + words(word) + bytes([TURN])
      + describe(0, 0) + FINISH for topic in (0, 1)
      for word in (71 << 32 | 2, 71 << 32 | 3, 1 << 63 | 2 << 32)),
    *(collective(kind, 100) + describe(kind, 200) + end
      for kind in (6, 8) for end in (b"", FINISH)),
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
    "carrier": SCRIPTS,
    "frames": STREAMS + TCP_STREAMS,
    "group": GROUPS,
    "hello": [bytes([genuine]) + greeting
              for genuine in (0, 1) for greeting in GREETINGS],
    "key": [bytes([flags]) + bytes(64) + struct.pack("<BQH", how, 8, 100)
            for flags in (1, 3, 7) for how in range(4)],
    "notes": [bytes([genuine]) + notes
              for genuine in (0, 1) for notes in NOTES],
    "numbers": TEXTS,
    "pmi_client": REPLIES,
    "pmi_server": REQUESTS,
    "ring": STREAMS + LOCAL_STREAMS,
    "settings": TEXTS,
    "sizes": [b"8,4k,1M", b"0-1G"],
    "status": [bytes([how]) + page for how in range(8) for page in PAGES],
    "verbs": [bytes([size, state]) + steps for size in (0, 112)
              for state in range(6) for steps in VERBS_STEPS],
    "verbs_call": [struct.pack("<IB", 1600, 56)],
    "verbs_reply": [struct.pack("<IB", 1600, 196)],
    "welcome": [bytes([genuine, leads]) + greeting for genuine in (0, 1)
                for leads in (0, 1) for greeting in GREETINGS],
}

for number, seed in enumerate(SEEDS[sys.argv[1]]):
    (Path(sys.argv[2]) / f"seed-{number}").write_bytes(seed)
