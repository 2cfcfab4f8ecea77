"""Playing only what decides a run's course and its recipients, which is all that the totals need.

That seldom reads more than a field or two, so most runs turn out to have been played already.
"""

from collections.abc import Callable

from firelane_contracts import references
from firelane_contracts.definitions.steps import Emit, Step, walk
from firelane_contracts.plans import Plan
from firelane_contracts.recalling import Recall
from firelane_contracts.rehearsal.sends import ANSWERS, AS_WRITTEN, Outlets
from firelane_contracts.rehearsal.walking import Played, play
from firelane_contracts.roots import FireRoots

_NOT_THE_FIRES = ANSWERS | {"item", "secrets"}
_LETTER: dict[str, object] = {"subject": "", "text": "", "html": None, "attachments": []}
_BLANKED: dict[str, dict[str, object]] = {
    "http": {"headers": {}, "query": {}, "payload": None, "form": None, "body": None, "attachment": None},
    "email": _LETTER,
    "compose": _LETTER,
    "approval": {"message": ""},
    "update_record": {"set": {}},
}


def player(plan: Plan, outlets: Outlets) -> Callable[[FireRoots], Played]:
    steps = _outlined(plan.steps)
    paths = {token.path for token in references.tokens_of_steps(steps) if token.path}

    def played(roots: FireRoots) -> Played:
        return play(plan, steps, roots, outlets)

    if any(step.reply for _, step in walk(steps)) or any(path[0] == "run" for path in paths):
        return played
    return Recall((path for path in paths if path[0] not in _NOT_THE_FIRES), played)


def _outlined(steps: list[Step]) -> list[Step]:
    return [_outline(step) for step in steps if step.kind != "log"]


def _outline(step: Step) -> Step:
    if loop := step.for_each:
        return Step(for_each=loop.model_copy(update={"steps": _outlined(loop.steps)}))
    if step.kind in _BLANKED:
        blanked = getattr(step, step.kind).model_copy(update=_BLANKED[step.kind])
        return step.model_copy(update={step.kind: blanked})
    return Step(emit=Emit(event=step.kind)) if step.kind in AS_WRITTEN else step
