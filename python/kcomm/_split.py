# SPDX-License-Identifier: MIT
"""Group.split(), built on an allgather so that Ctrl-C can interrupt it."""
from __future__ import annotations

import operator
import struct

from ._native import Group

_WISH = struct.Struct("?qq")


def split(group: Group, color: int | None, key: int) -> Group | None:
    if color is not None and abs(operator.index(color)) >= 2**63:
        raise ValueError(f"color is {color}, which is out of range")
    wishes = bytearray(_WISH.size * group.size)
    group.allgather(_WISH.pack(color is not None, color or 0, key), wishes)
    if color is None:
        return None
    members = sorted((its_key, member)
                     for member, (joins, its_color, its_key) in enumerate(_WISH.iter_unpack(wishes))
                     if joins and its_color == color)
    ranks = group.ranks
    return group.endpoint.group(ranks[member] for _, member in members)
