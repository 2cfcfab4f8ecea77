"""Run ids. One cause gives one id, which is how a repeat is told from a new fire."""

import hashlib
import os
import random
import time

# Ids are unique, not secret. A generator of our own cannot be reseeded by a team's function.
_random = random.Random()
os.register_at_fork(after_in_child=_random.seed)


def derived(*cause: object) -> str:
    """The id for a cause: the definition's id, the kind of cause, then what names this occurrence."""
    return hashlib.sha256(ascii(cause).encode()).hexdigest()[:32]


def fresh() -> str:
    """An id that no cause names. It starts with the time, so that an index of them grows at one end."""
    return (time.time_ns() // 1_000_000 << 80 | _random.getrandbits(80)).to_bytes(16).hex()


def for_slot(automation: str, slot: float) -> str:
    return derived(automation, "slot", int(slot))


def for_refusal(automation: str, reason: str, at: float) -> str:
    """One id a minute, so that a stranger cannot fill the history."""
    return derived(automation, "refused", reason, int(at // 60))


def lookup(credential: str) -> str:
    """What a URL token, a mail address or an API token is found by, so that it need not be stored."""
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()
