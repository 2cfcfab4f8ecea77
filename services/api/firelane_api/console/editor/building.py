"""Deriving the controls for a draft from the schema of its model."""

from functools import partial
from typing import Any

from firelane_api.console.editor import clauses, drafts, entries, shapes, wording
from firelane_api.console.editor.controls import Control, Either, Entry, Group, Tick
from firelane_api.console.editor.drafts import ABSENT, BLANK
from firelane_api.console.editor.layouts import CHOSEN, LAYOUTS, Layout
from firelane_api.console.editor.pickers import Pickers
from firelane_api.console.editor.repeats import Items, Rows, Steps
from firelane_api.console.editor.shapes import Shape
from firelane_contracts.definitions.steps import KINDS, REACH_OUT
from firelane_contracts.model import Place

_FEW_FIELDS = 4
"""A model with no layout and no more fields than this shows them all."""


def form_of(model: str, draft: dict[str, Any], pickers: Pickers) -> Group:
    return _Builder(pickers).group(shapes.of_model(model), (), draft, {})


def seed(shape: Shape | None) -> Any:
    """What a value starts as once it has been asked for."""
    if shape is None:
        return ABSENT
    if shape.title == "Condition":
        return {"all": [clauses.blank()]}
    if shape.title == "Schedule":
        return {"preset": "daily"}
    if shape.plain:
        return BLANK
    if shape.entry:
        return {drafts.free_key({}, ""): _row_seed(shape.entry)}
    return {} if shape.model else []


def _row_seed(shape: Shape) -> Any:
    return {} if shape.model else ""


def _seeded(key: str, shape: Shape) -> dict[str, Any]:
    return {key: seed(shape)}


class _Builder:
    def __init__(self, pickers: Pickers) -> None:
        self._pickers = pickers

    def control(self, shape: Shape, place: Place, value: Any, **given: Any) -> Control:
        given = {"label": wording.label(place), "help": wording.explanation(place, shape.help)} | given
        unset = not drafts.is_set(value) or value == BLANK
        mapping, listed = unset or isinstance(value, dict), unset or isinstance(value, list)
        if shape.title == "Condition":
            return clauses.control(place, value, **given)
        if shape.model and shape.plain and not shape.plain.choices:
            return self._either(shape, shape.plain, place, value, given)
        if shape.model and mapping:
            return self.group(shape, place, value, given)
        if shape.entry and mapping and not shape.plain:
            return self._rows(shape.entry, place, value, given)
        if shape.item and shape.item.model and listed:
            return self._items(shape.item, place, value, given)
        return entries.control(shape, place, value, self._pickers, given)

    def group(self, shape: Shape, place: Place, value: Any, given: dict[str, Any]) -> Group:
        layout = LAYOUTS.get(shape.title, Layout())
        has = value if isinstance(value, dict) else {}
        group = Group(place=place, value=value, model=shape.title, applies=layout.applies, **given)
        chosen = _chosen(layout, has)
        if layout.one_of:
            group.choice = _choice(layout, place, chosen)
            group.seed = lambda key: seed(shape.fields.get(key))
        declared = self._pickers.declared(place, has)
        fields, common = shape.fields | declared, [*_common(shape, layout, chosen), *declared]
        for key in dict.fromkeys([*common, *fields]):
            if key == chosen:
                group.choice_at = len(group.main)
            idle = key != chosen if key in layout.one_of else not layout.fits(key, has)
            if key in fields and not (idle and not drafts.is_set(has.get(key))):
                needed = key in shape.required or key == chosen
                control = self._field(fields[key], (*place, key), has, needed=needed, chosen=key == chosen)
                (group.main if key in common or idle else group.more).append(control)
        group.main += self._strays(place, has, fields)
        return group

    def _field(
        self, shape: Shape, place: Place, has: dict[str, Any], *, needed: bool, chosen: bool
    ) -> Control:
        value = has.get(str(place[-1]), ABSENT)
        empty = (BLANK if shape.plain or shape.title == "Condition" else seed(shape)) if chosen else ABSENT
        label = {"label": shape.schema["label"]} if "label" in shape.schema else {}
        control = self.control(shape, place, value, required=needed, empty=empty, **label)
        if isinstance(control, Group) and not needed and shape.schema.get("default", ABSENT) is None:
            control.switch = Tick(place=place, role="on", value=drafts.is_set(value), required=True)
            if not control.switch.on:
                control.main, control.more, control.choice = [], [], None
        return control

    def _strays(self, place: Place, has: dict[str, Any], known: dict[str, Shape]) -> list[Control]:
        """Keys that came from YAML and mean nothing here. They get a box, to be corrected or emptied."""
        strays = (key for key in has if key not in known and not drafts.is_shelved(key))
        return [self.control(Shape({}), (*place, key), has[key], label=key) for key in strays]

    def _either(self, shape: Shape, plain: Shape, place: Place, value: Any, given: dict[str, Any]) -> Either:
        form = "object" if isinstance(value, dict) else "plain"
        options = {one: wording.option(place[-1], one) for one in ("plain", "object")}
        choice = Entry(
            place=place, role="form", value=form, options=options, label=given["label"], style="cards"
        )
        inner = (
            self.group(shape, place, value, given | {"empty": {}})
            if form == "object"
            else self.control(plain, place, value, **given)
        )
        empty = given.get("empty", ABSENT)
        return Either(place=place, role="either", value=value, choice=choice, inner=inner, empty=empty)

    def _rows(self, shape: Shape, place: Place, value: Any, given: dict[str, Any]) -> Rows:
        suggestions, blank = self._pickers.keys(place), _row_seed(shape)
        rows = []
        for key, item in (value if isinstance(value, dict) else {}).items():
            named = key.rstrip(drafts.MARK) or ABSENT
            name = Entry(place=(*place, key), role="name", value=named, placeholder="Name")
            name.suggestions = suggestions
            rows.append((name, self.control(shape, name.place, item, label="Value", empty=blank)))
        return Rows(place=place, value=value, rows=rows, seed=blank, **given)

    def _items(self, shape: Shape, place: Place, value: Any, given: dict[str, Any]) -> Items:
        numbered = [((*place, n), item) for n, item in enumerate(value if isinstance(value, list) else [])]
        if shape.title != "Step":
            items = [
                self.control(shape, *one, label=f"Item {int(one[0][-1]) + 1}", empty={}) for one in numbered
            ]
            return Items(place=place, value=value, items=items, seeds={"": dict}, **given)
        seeds = {kind: partial(_seeded, kind, shape.fields[kind]) for kind in KINDS}
        items = [self._step(shape, *one) for one in numbered]
        return Steps(place=place, value=value, items=items, seeds=seeds, **given)

    def _step(self, shape: Shape, place: Place, value: Any) -> Control:
        kinds = [key for key in KINDS if isinstance(value, dict) and drafts.is_set(value.get(key))]
        if len(kinds) != 1:
            return self.control(Shape({}), place, value, label="Step", empty=BLANK)
        kind = kinds[0]
        options = [
            key
            for key in shape.fields
            if key not in KINDS and (kind in REACH_OUT or key == "id" or key in value)
        ]
        action = self._field(shape.fields[kind], (*place, kind), value, needed=True, chosen=True)
        more = [self._field(shape.fields[k], (*place, k), value, needed=False, chosen=False) for k in options]
        main = [action, *self._strays(place, value, shape.fields)]
        label = wording.kind("step", kind)[0]
        return Group(place=place, value=value, model="Step", label=label, main=main, more=more)


def _chosen(layout: Layout, has: dict[str, Any]) -> str:
    return next((key for key in layout.one_of if key and drafts.is_set(has.get(key))), "")


def _choice(layout: Layout, place: Place, chosen: str) -> Entry:
    options = {key: wording.option(place[-1] if place else "", key) for key in layout.one_of}
    value = chosen or ABSENT
    return Entry(
        place=place, role="choice", value=value, options=options, label=layout.question, style="cards"
    )


def _common(shape: Shape, layout: Layout, chosen: str) -> list[str]:
    if layout.common:
        return [*(chosen if key == CHOSEN else key for key in layout.common), *shape.required]
    few = len(shape.fields) <= _FEW_FIELDS or not shape.required or not shape.title
    return [*shape.required, *(shape.fields if few else ())]
