"""Why an operation was not carried out. Raised inside a transaction, each also undoes it."""

from collections.abc import Sequence
from typing import Any

from firelane_contracts.problems import Problem


class Refused(Exception):
    """`facts` become members of the problem document."""

    status = 400

    def __init__(self, detail: str, **facts: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.facts = facts


class Unauthenticated(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404

    def __init__(self, kind: str, name: str) -> None:
        super().__init__(f"There is no {kind} {name[:100]!r}.")


class Conflict(Refused):
    status = 409


class Gone(Refused):
    status = 410


class TooLarge(Refused):
    status = 413


class TooFast(Refused):
    status = 429


class Unacceptable(Refused):
    """Values that cannot be accepted, each with its path in the request."""

    status = 422
    _MOST = 100

    def __init__(self, problems: Sequence[Problem]) -> None:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        errors = [{"path": list(one.path), "message": one.message} for one in problems[: self._MOST]]
        super().__init__(f"{problems[0]}{more}", errors=errors)
        self.problems = problems


def unacceptable(field: str, message: str) -> Unacceptable:
    return Unacceptable([Problem((field,), message)])
