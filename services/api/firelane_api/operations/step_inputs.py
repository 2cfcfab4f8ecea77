"""What a step was given, worked out afterwards: a record would cost every run, and might hold a secret."""

from typing import Any

from firelane_contracts import jsontext, references
from firelane_contracts.definitions.steps import Step
from firelane_contracts.events import Fire
from firelane_contracts.payloads import BadPayload
from firelane_contracts.plans import Plan
from firelane_contracts.roots import ROOTS_BY_TRIGGER, FireRoots
from firelane_contracts.tokens import MISSING, dig

_MOST_TOKENS = 30
_MOST_CHARACTERS = 2000
# Its headers and query may hold a sender's credential.
_NEVER = "request"


class Inputs:
    """Knows only values that cannot have changed since: the fire's, and the outputs of earlier steps."""

    def __init__(self, plan: Plan, fire: Fire | None) -> None:
        self.outputs: dict[str, Any] = {}
        self._roots = fire and FireRoots(
            fire, fire.body.inline_bytes() if fire.body else b"", plan.trigger, plan.inputs
        )
        small = fire and not (fire.body and fire.body.blob)
        self._known = {"inputs", *(ROOTS_BY_TRIGGER[fire.trigger] if fire and small else ())} - {_NEVER}

    def of(self, step: Step) -> dict[str, str]:
        """Each token's value as JSON, cut short if it is long."""
        paths = list(dict.fromkeys(token.path for token in references.step_tokens(step, ()) if token.path))
        values = {".".join(path): self._value(path) for path in paths[:_MOST_TOKENS]}
        return {name: _shortened(value) for name, value in values.items() if value is not MISSING}

    def _value(self, path: tuple[str, ...]) -> Any:
        if path[0] == "steps":
            return dig(self.outputs, path[1:]) if path[1:] else MISSING
        try:
            return self._roots(path) if self._roots and path[0] in self._known else MISSING
        except BadPayload:
            return MISSING


def _shortened(value: Any) -> str:
    text = jsontext.dumps(value).decode()
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
