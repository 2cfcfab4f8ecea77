"""Joining two people's changes to one definition."""

from typing import Any

from firelane_api.console.editor.drafts import ABSENT
from firelane_api.operations.differences import differences


class Clash(Exception):
    """Both changed the same value, or the same list, whose items have nothing to be recognised by."""


def merged(started: Any, mine: Any, theirs: Any) -> Any:
    if not differences(started, theirs) or not differences(mine, theirs):
        return mine
    if not differences(started, mine):
        return theirs
    if not all(isinstance(side, dict) for side in (started, mine, theirs)):
        raise Clash
    values = {
        key: merged(*(side.get(key, ABSENT) for side in (started, mine, theirs))) for key in mine | theirs
    }
    return {key: value for key, value in values.items() if value is not ABSENT}
