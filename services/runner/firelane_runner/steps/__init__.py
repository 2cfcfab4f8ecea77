"""Each kind of step is its module's `perform`, which returns the output or raises StepFailed or Suspend."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from firelane_runner.steps import mailbox
from firelane_runner.steps.call import Call

Perform = Callable[[Call], Awaitable[Any]]


class _ByKind(dict[str, Perform]):
    """Imports a module when its step is first used, since some need an extra that is slow to load."""

    def __missing__(self, kind: str) -> Perform:
        self[kind] = import_module(f"{__name__}.{kind}").perform
        return self[kind]


PERFORM = _ByKind(compose=mailbox.compose, reply=mailbox.reply)
