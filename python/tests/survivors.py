# SPDX-License-Identifier: MIT
"""The last rank raises. The others hear of its death even on a wildcard, and make a group."""
from array import array

import kcomm

ep = kcomm.init()
ep.world.barrier()
if ep.rank == ep.size - 1:
    raise RuntimeError("on purpose")
try:
    ep.recv(bytearray(1))
except kcomm.PeerLost as error:
    count = array("i", [1])
    ep.group(rank for rank in range(ep.size) if rank != error.peer).allreduce(count)
    print(f"lost rank {error.peer}, and the other {count[0]} went on")
