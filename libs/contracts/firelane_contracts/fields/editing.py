"""What an edit makes of a record's values."""

from dataclasses import asdict
from typing import Any

from firelane_contracts.definitions.tables import LISTS, Table, TableField
from firelane_contracts.fields.records import BadValue, BelowZero, Edit, Values
from firelane_contracts.fields.values import EXACT, File, amount, number, parse, parse_all, quoted


def edited(table: Table, present: Values, edit: Edit) -> dict[str, Any]:
    """The new values of the fields that `edit` names. Raises BadValue and BelowZero."""
    values = parse_all(table, edit.set)
    for name, items in parse_all(table, edit.add, _items).items():
        values[name] = parse_all(table, {name: values.get(name, present[name]) + items})[name]
    for name, ids in parse_all(table, edit.remove, _items).items():
        values[name] = [
            id for id in parse(table.fields[name], values.get(name, present[name])) if id not in ids
        ]
    counted = {}
    for amounts, operate in ((edit.increase, EXACT.add), (edit.decrease, EXACT.subtract)):
        for name, by in parse_all(table, amounts, amount).items():
            values[name] = counted[name] = number(operate(values.get(name, present[name]) or 0, by))
    for name, value in counted.items():
        if edit.never_below_zero and value < 0:
            if not table.fields[name].history:
                raise BelowZero(f"{name} would go below zero")
            raise BelowZero(f"{name} is {present[name] or 0} and would go below zero, to {value}")
    for name in table.fields.keys() & values:
        if table.fields[name].kind == "attachment":
            values[name] = [_attached(name, item, present[name]) for item in values[name]]
    return values


def _items(field: TableField, value: Any) -> Any:
    if field.kind not in LISTS:
        raise BadValue(f"a {field.kind} field holds one value, and not a list of items")
    return parse(field, value)


def _attached(name: str, item: File | str, present: list[dict[str, Any]]) -> dict[str, Any]:
    if isinstance(item, File):
        return asdict(item)
    for file in present:
        if file["id"] == item:
            return file
    raise BadValue(f"{name}: {quoted(item)} is not one of this record's files; a new file must be uploaded")
