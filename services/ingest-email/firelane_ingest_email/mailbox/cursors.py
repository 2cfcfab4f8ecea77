"""Which mail is new to an automation. Nothing here does I/O."""

from collections.abc import Collection

from firelane_contracts.mailboxes import Cursor

CLOCK_SKEW = 300
"""How far a server's clock may be from ours."""
_REREAD = 3600
"""How far before its last complete look a renumbered folder is read again. Run ids absorb the repeats."""
_REMEMBERED = 30 * 86400
"""Within this, a mail that is moved out and back in still has its run id remembered."""


def placed(cursor: Cursor | None, active_since: float, numbering: str, highest: int) -> Cursor:
    """`cursor` if it still holds, else one that starts over."""
    earlier = cursor if cursor and cursor.active_since == active_since else None
    # A restore from backup can wind the UIDs back under the same UIDVALIDITY.
    if earlier and earlier.numbering == numbering and earlier.uid <= highest:
        return earlier
    return Cursor(
        active_since=active_since,
        numbering=numbering,
        found=highest,
        renumbered=earlier is not None,
        complete_at=earlier.complete_at if earlier else active_since,
    )


def earliest(cursor: Cursor, uid: int, now: float) -> float:
    """The mail with this UID is old if it arrived before this."""
    if uid <= cursor.found:
        # IMAP's times are whole seconds.
        return int(max(cursor.active_since, cursor.complete_at - _REREAD))
    # Its UID proves that it entered the folder lately, but it may have been moved there.
    return max(cursor.active_since - CLOCK_SKEW, min(now - _REMEMBERED, cursor.complete_at - _REREAD))


def is_new(cursor: Cursor, uid: int, arrived: float | None, received: float | None, now: float) -> bool:
    """`arrived` is its INTERNALDATE, and `received` the time in its first Received header."""
    if arrived is None or arrived > now + CLOCK_SKEW:
        # An import has made its date up, so only the UID can tell.
        return uid > cursor.found
    if received is not None and cursor.renumbered and uid <= cursor.found:
        # A restore can give every mail the restore's own time.
        arrived = min(arrived, received + CLOCK_SKEW)
    return arrived >= earliest(cursor, uid, now)


def advanced(cursor: Cursor, done: Collection[int], waiting: Collection[int]) -> Cursor:
    """Past `done`, remembering those of `waiting` that this passes over."""
    uid = max([cursor.uid, *done])
    return cursor.model_copy(update={"uid": uid, "owed": sorted(one for one in waiting if one <= uid)})
