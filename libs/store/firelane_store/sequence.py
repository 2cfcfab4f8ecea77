"""Row keys that sort by time, made without asking the database.

Microseconds since 1970, then 11 bits chosen for each process. Should two processes ever make the same key,
the primary key refuses it and the transaction is retried with new ones.
"""

import os
import secrets
import time

_NODE_BITS = 11
_node = secrets.randbits(_NODE_BITS)
_last = 0


def _choose_another_node() -> None:
    global _node
    _node = secrets.randbits(_NODE_BITS)


os.register_at_fork(after_in_child=_choose_another_node)


def next_seq() -> int:
    global _last
    _last = max(_last + 1, time.time_ns() // 1000)
    return _last << _NODE_BITS | _node


def seq_at(instant: float) -> int:
    """A key below all that are made from `instant` on."""
    return min(max(int(instant * 1_000_000), 0) << _NODE_BITS, 2**63 - 1)
