"""What a sender is told."""

import json
from collections.abc import Sequence
from typing import NamedTuple

Headers = Sequence[tuple[bytes, bytes]]

_RETRY_SECONDS = b"5"


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: Headers = ()
    content_type: bytes = b"application/json"


class TurnedAway(Exception):
    """The request goes no further. The message is for the sender, and for the history."""

    def __init__(self, status: int, reason: str, detail: str, headers: Headers = ()) -> None:
        super().__init__(detail)
        self.status = status
        self.reason = reason
        self.headers = headers

    @property
    def answer(self) -> Answer:
        body = json.dumps({"success": False, "reason": self.reason, "error": str(self)})
        return Answer(self.status, body.encode(), self.headers)


def accepted(run: str, workflow: str, repeat: bool, headers: Headers) -> Answer:
    flag = "true" if repeat else "false"
    body = f'{{"success":true,"executionId":"{run}","workflowId":"{workflow}","deduplicated":{flag}}}'
    return Answer(200, body.encode(), headers)


def unavailable(detail: str, reason: str = "unavailable") -> TurnedAway:
    return TurnedAway(503, reason, detail, [(b"retry-after", _RETRY_SECONDS)])


def bad_signature(detail: str) -> TurnedAway:
    return TurnedAway(401, "bad_signature", detail)


def bad_payload(cause: object) -> TurnedAway:
    return TurnedAway(400, "bad_payload", f"The body cannot be read: {cause}.")


def too_large(what: str, most: int) -> TurnedAway:
    return TurnedAway(413, "too_large", f"{what} is larger than this webhook's max_body of {most:,} bytes.")
