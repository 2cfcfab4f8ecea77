"""The statuses of automations and runs, and how an automation moves between its own."""

from typing import Literal, get_args

AutomationStatus = Literal[
    "draft", "active", "paused", "auto_paused", "completed", "cancelled", "archived", "trashed"
]
Action = Literal[
    "activate",
    "deactivate",
    "pause",
    "resume",
    "archive",
    "restore",
    "cancel",
    "trash",
    "auto_pause",
    "complete",
]

Overlap = Literal["allow", "skip", "queue", "replace"]
"""What becomes of a fire while others are in its way."""

LiveStatus = Literal["queued", "running", "waiting", "awaiting_approval"]
FailedStatus = Literal["failed", "partly_failed", "timed_out"]
DidNotRunStatus = Literal["skipped", "missed", "refused"]
RunStatus = Literal[LiveStatus, "succeeded", FailedStatus, "cancelled", DidNotRunStatus]

LIVE: tuple[LiveStatus, ...] = get_args(LiveStatus)
FAILED: tuple[FailedStatus, ...] = get_args(FailedStatus)
DID_NOT_RUN: tuple[DidNotRunStatus, ...] = get_args(DidNotRunStatus)

PAUSED: tuple[AutomationStatus, ...] = ("paused", "auto_paused")
LISTENING: tuple[AutomationStatus, ...] = ("active", *PAUSED)
"""Senders are answered as usual in these statuses, and get 404 or 550 in the rest."""

_FINISHED: tuple[AutomationStatus, ...] = ("completed", "cancelled")


def _to(target: AutomationStatus, *sources: AutomationStatus) -> dict[AutomationStatus, AutomationStatus]:
    return dict.fromkeys((*sources, target), target)


_MOVES: dict[Action, dict[AutomationStatus, AutomationStatus]] = {
    "activate": _to("active", "draft", *PAUSED, *_FINISHED),
    "deactivate": _to("draft", *LISTENING, *_FINISHED),
    "pause": _to("paused", *LISTENING),
    "resume": _to("active", *PAUSED),
    "archive": _to("archived", "draft", *LISTENING, *_FINISHED),
    "restore": {"archived": "draft", "trashed": "paused"},
    "cancel": _to("cancelled", "draft", *LISTENING),
    "trash": _to("trashed", "draft", *LISTENING, *_FINISHED, "archived"),
    "auto_pause": {"active": "auto_paused"},
    "complete": _to("completed", *LISTENING),
}


def moved(status: AutomationStatus, action: Action) -> AutomationStatus | None:
    """The status after `action`, or None when the action does not apply."""
    return _MOVES[action].get(status)
