"""A figure counts only if the work behind it was done."""

import time

_STALL_SECONDS = 60


class Mismatch(Exception):
    pass


def same_ids(**groups):
    everyone = set().union(*groups.values())
    lacks = {name: everyone.difference(ids) for name, ids in groups.items()}
    causes = [f"{name} lacks {len(ids):,}, such as {min(ids)}" for name, ids in lacks.items() if ids]
    if causes or not everyone:
        raise Mismatch(f"The ids differ: {'; '.join(causes)}" if causes else "There are no ids to compare")


def equal(what, found, expected):
    if found != expected:
        raise Mismatch(f"{what}: {found}, where {expected} was expected")


def reach(what, count, goal, interval=0.005):
    """Wait until `count()` is at `goal`, for as long as it keeps moving."""
    last, moved = None, time.monotonic()
    while (now := count()) < goal:
        if now != last:
            last, moved = now, time.monotonic()
        elif time.monotonic() - moved > _STALL_SECONDS:
            raise Mismatch(f"{what} stopped at {now:,} of {goal:,}")
        time.sleep(interval)
