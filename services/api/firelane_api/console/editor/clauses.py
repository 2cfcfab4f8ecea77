"""The controls for a condition."""

from typing import Any

from firelane_api.console.editor import drafts, spellings, wording
from firelane_api.console.editor.controls import Control, Entry
from firelane_api.console.editor.drafts import BLANK
from firelane_api.console.editor.repeats import NOT_EMPTY, Clauses, Comparison, operand_spelling
from firelane_contracts.comparisons import OPERATORS
from firelane_contracts.model import Place

_JOINERS = {"all": "All of these hold", "any": "Any of these holds"}
_COMPARISONS = {
    key: wording.option("operator", key)
    for name in OPERATORS
    for key in ((name, NOT_EMPTY) if name == "is_empty" else (name,))
}


def blank() -> dict[str, Any]:
    return {"field": BLANK, "equals": BLANK}


def control(place: Place, value: Any, **given: Any) -> Control:
    items: list[Control] = []
    joiner, lone = "all", _operator(value) is not None
    if lone:
        items = [_part(place, value)]
    elif _is_group(value):
        ((joiner, members),) = value.items()
        items = [_part((*place, joiner, number), member) for number, member in enumerate(members)]
    elif drafts.is_set(value) and value != BLANK:
        return Entry(place=place, value=value, spelling=spellings.JSON, style="long code", **given)
    return Clauses(
        place=place,
        role="clauses",
        value=value,
        items=items,
        lone=lone,
        joiner=Entry(place=place, role="joiner", value=joiner, options=_JOINERS, label="Which must hold"),
        seeds={"comparison": blank, "group": lambda: {"any": [blank()]}},
        **given,
    )


def _is_group(value: Any) -> bool:
    return (
        isinstance(value, dict) and len(value) == 1 and any(isinstance(value.get(j), list) for j in _JOINERS)
    )


def _operator(value: Any) -> str | None:
    if not (isinstance(value, dict) and len(value) == 2 and isinstance(value.get("field"), str)):
        return None
    if isinstance(empty := value.get("is_empty"), bool):
        return "is_empty" if empty else NOT_EMPTY
    return next((key for key in value if key in OPERATORS and key != "is_empty"), None)


def _part(place: Place, value: Any) -> Control:
    if (operator := _operator(value)) is None:
        return control(place, value if value is not None else "null", label="Group of conditions")

    def entry(key: str, label: str, **given: Any) -> Entry:
        return Entry(place=(*place, key), value=value[key], label=label, required=True, empty=BLANK, **given)

    operand = None
    if operator not in ("is_empty", NOT_EMPTY):
        spelling = operand_spelling(operator)
        hint = "Value" if spelling is spellings.LOOSE else "Values, between commas"
        operand = entry(operator, "Value", spelling=spelling, style="tokens", placeholder=hint)
    return Comparison(
        place=place,
        value=value,
        label="Condition",
        subject=entry("field", "Field", spelling=spellings.WORD, style="path", placeholder="Field"),
        operator=Entry(
            place=place,
            role="operator",
            value=operator,
            options=_COMPARISONS,
            label="Comparison",
            reshapes=True,
        ),
        operand=operand,
    )
