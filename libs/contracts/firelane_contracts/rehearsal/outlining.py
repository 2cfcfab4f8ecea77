"""Playing only what decides a run's course and its recipients, which is all that the totals need.

That seldom reads more than a field or two, so most runs turn out to have been played already.
"""

from contextlib import suppress

from firelane_contracts import references
from firelane_contracts.definitions.steps import Emit, Step, walk
from firelane_contracts.payloads import BadPayload
from firelane_contracts.plans import Plan
from firelane_contracts.rehearsal.sends import ANSWERS, AS_WRITTEN, Outlets
from firelane_contracts.rehearsal.walking import Played, play
from firelane_contracts.roots import FireRoots
from firelane_contracts.tokens import MISSING

_REMEMBERED = 5000
_LONGEST_VALUE = 320
_NOT_THE_FIRES = ANSWERS | {"item", "secrets"}
_LETTER: dict[str, object] = {"subject": "", "text": "", "html": None, "attachments": []}
_BLANKED: dict[str, dict[str, object]] = {
    "http": {"headers": {}, "query": {}, "payload": None, "form": None, "body": None, "attachment": None},
    "email": _LETTER,
    "compose": _LETTER,
    "approval": {"message": ""},
}


class Outline:
    def __init__(self, plan: Plan, outlets: Outlets) -> None:
        self._plan = plan
        self._outlets = outlets
        self._steps = _outlined(plan.steps)
        paths = {token.path for token in references.tokens_of_steps(self._steps) if token.path}
        self._paths = [path for path in paths if path[0] not in _NOT_THE_FIRES]
        answers_mail = any(step.reply for _, step in walk(self._steps))
        self._repeats = not (answers_mail or any(path[0] == "run" for path in paths))
        self._known: dict[tuple[object, ...], Played] = {}

    def play(self, roots: FireRoots) -> Played:
        key = self._key(roots)
        if key is not None and (known := self._known.get(key)):
            return known
        played = play(self._plan, self._steps, roots, self._outlets)
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        if key is not None:
            self._known[key] = played
        return played

    def _key(self, roots: FireRoots) -> tuple[object, ...] | None:
        with suppress(BadPayload):
            if self._repeats and all(map(_is_plain, values := tuple(map(roots, self._paths)))):
                return values
        return None


def _is_plain(value: object) -> bool:
    """Of a type whose equal values are also rendered alike, as 1, 1.0 and true are not."""
    if type(value) is str:
        return len(value) <= _LONGEST_VALUE
    return type(value) is int or value is None or value is MISSING


def _outlined(steps: list[Step]) -> list[Step]:
    return [_outline(step) for step in steps if step.kind not in ("log", "wait")]


def _outline(step: Step) -> Step:
    if loop := step.for_each:
        return Step(for_each=loop.model_copy(update={"steps": _outlined(loop.steps)}))
    if step.kind in _BLANKED:
        blanked = getattr(step, step.kind).model_copy(update=_BLANKED[step.kind])
        return step.model_copy(update={step.kind: blanked})
    return Step(emit=Emit(event=step.kind)) if step.kind in AS_WRITTEN else step
