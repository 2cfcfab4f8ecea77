"""Going through one run's steps without performing any."""

from typing import Any

from firelane_contracts import rendering
from firelane_contracts.conditions import Condition
from firelane_contracts.credentials import MASK
from firelane_contracts.definitions.steps import ForEach, Step
from firelane_contracts.payloads import BadPayload
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal import sends
from firelane_contracts.rehearsal.sends import ANSWERS, UNKNOWN, Outlets, Send
from firelane_contracts.roots import FireRoots
from firelane_contracts.templates import Path, dotted
from firelane_contracts.tokens import MISSING, RenderError, Scope, dig, paths

SHOWN_SENDS = 5
SHOWN_CHARACTERS = 2000

_GUESSED = object()
"""The item of a loop whose list only a real run has."""


class Played:
    """What one run would have done. It stays small, however much that is."""

    __slots__ = ("contacts", "digest", "error", "sends", "sent", "stopped")

    def __init__(self) -> None:
        self.sends: list[tuple[Send, bool]] = []
        """The first few, cut short, each with whether it hangs on something unknown."""
        self.sent = 0
        self.digest = 0
        """Of all that it sends."""
        self.contacts: list[tuple[str, bool]] = []
        self.stopped = False
        """By a `continue_if` outside any loop."""
        self.error: str | None = None

    def add(self, send: Send, unsure: bool) -> None:
        self.sent += 1
        self.digest = hash((self.digest, send))
        if send.to:
            bare = dict.fromkeys(_bare(one) for one in send.to if UNKNOWN not in one)
            self.contacts += [(address, unsure) for address in bare]
        if len(self.sends) < SHOWN_SENDS:
            long = len(send.body) > SHOWN_CHARACTERS
            self.sends.append((send._replace(body=send.body[:SHOWN_CHARACTERS]) if long else send, unsure))


def play(plan: Plan, steps: list[Step], roots: FireRoots, outlets: Outlets) -> Played:
    """As if every step that can be rendered succeeded, and every approval were given."""
    played = Played()
    try:
        played.stopped = not _Walk(plan, roots, outlets, played).block(steps, False)
    except (RenderError, BadPayload) as error:
        played.error = str(error)
    return played


class _Walk:
    __slots__ = ("_guesses", "_items", "_outlets", "_plan", "_played", "_roots")

    def __init__(self, plan: Plan, roots: FireRoots, outlets: Outlets, played: Played) -> None:
        self._plan = plan
        self._roots = roots
        self._outlets = outlets
        self._played = played
        self._items: list[Any] = []
        self._guesses = 0

    def block(self, steps: list[Step], unsure: bool) -> bool:
        """Returns whether it gets to the end."""
        scope = Scope(self._find)
        for step in steps:
            if step.continue_if:
                if (holds := self._holds(step.continue_if, scope)) is False:
                    return False
                unsure |= holds is None
            elif step.for_each:
                self._loop(step.for_each, scope, unsure)
            elif send := self._send(step, scope):
                self._played.add(send, unsure)
            unsure |= step.kind in ("approval", "wait_for_event")
        return True

    def _send(self, step: Step, scope: Scope) -> Send | None:
        guesses = self._guesses
        try:
            return sends.of(step, scope, self._roots, self._outlets)
        except RenderError:
            if guesses == self._guesses:
                raise
            # What stands in for an answer is no amount, date, phone number or host.
            return None if step.kind in ("log", "wait") else sends.as_written(step, scope)

    def _loop(self, loop: ForEach, scope: Scope, unsure: bool) -> None:
        guessed = isinstance(loop.items, str) and any(map(self._is_unknown, paths(loop.items)))
        for item in [_GUESSED] if guessed else rendering.items(loop, scope):
            self._items.append(item)
            self.block(loop.steps, unsure or guessed)
            self._items.pop()

    def _holds(self, condition: Condition, scope: Scope) -> bool | None:
        """None when that hangs on something unknown."""
        if condition.field is not None:
            guesses, holds = self._guesses, condition.holds(scope)
            return holds if guesses == self._guesses else None
        answers = {self._holds(one, scope) for one in condition.all or condition.any or ()}
        decisive = condition.any is not None
        return decisive if decisive in answers else None if None in answers else not decisive

    def _is_unknown(self, path: Path) -> bool:
        return path[0] in ANSWERS or (path[0] == "item" and self._items[-1:] == [_GUESSED])

    def _find(self, path: Path) -> Any:
        if self._is_unknown(path):
            self._guesses += 1
            return f"{UNKNOWN}{dotted(path)}]"
        match path[0]:
            case "secrets":
                return MASK
            case "item":
                return dig(self._items[-1], path[1:]) if self._items else MISSING
            case "run":
                return dig(self._plan.run_root(self._roots.fire.id), path[1:])
        return self._roots(path)


def _bare(recipient: str) -> str:
    """`Ann <ANN@example.com>` and `ann@example.com` are one person."""
    address = recipient.rpartition("<")[2].strip("> ")[:320]
    return address.lower() if "@" in address else address
