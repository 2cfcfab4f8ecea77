"""A table of keys for a model, and for each model within it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from firelane_contracts.quantities import Duration, Size
from tools.reference.markdown import prose, table

_WORDS = {"string": "text", "integer": "whole number", "array": "list"}
_TEXT = ["string", "number", "boolean"]
_MODEL = re.compile(r'"#/\$defs/(\w+)"')


class _WithQuantities(GenerateJsonSchema):
    """The published schema has durations and sizes only as text with a pattern."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        if schema["type"] == "function-plain":
            kind = getattr(schema["function"]["function"], "__self__", None)
            if kind in (Duration, Size):
                return {"type": kind.__name__.lower()}
        return super().generate_inner(schema)


def blocks(model: type[BaseModel]) -> Iterator[str]:
    schema = model.model_json_schema(schema_generator=_WithQuantities)
    yield _keys(schema)
    # A file ends with its automations, and a reader starts with them.
    for name, inner in _within(list(schema["properties"].values())[::-1], dict(schema["$defs"])):
        yield from (f"### {name}", prose(inner.get("description")), _keys(inner))


def _within(keys: object, unseen: JsonSchemaValue) -> Iterator[tuple[str, JsonSchemaValue]]:
    """Each model once, after the first that leads to it."""
    for name in _MODEL.findall(json.dumps(keys)):
        if inner := unseen.pop(name, None):
            yield name, inner
            yield from _within(inner["properties"], unseen)


def _keys(schema: JsonSchemaValue) -> str:
    rows = [
        (
            f"`{key}`",
            _type(value),
            "required" if key in schema.get("required", ()) else _default(value),
            prose(value.get("description")),
        )
        for key, value in schema["properties"].items()
    ]
    return table(("Key", "Type", "Default", "Meaning"), rows) if rows else "It has no keys: write `{}`."


def _default(schema: JsonSchemaValue) -> str:
    value = schema.get("default")
    # A model's defaults are in its own table.
    return "" if value in (None, "", [], {}) or "$ref" in schema else _literal(value)


def _literal(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "enum" in schema or "const" in schema:
        return ", ".join(map(_literal, schema.get("enum") or [schema["const"]]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(dict.fromkeys(_type(one) for one in options if one.get("type") != "null"))
    return _plain_type(schema) + _bounds(schema)


def _plain_type(schema: JsonSchemaValue) -> str:
    kind = schema.get("type", "any")
    if kind == "array":
        return f"list of {_type(schema.get('items'))}"
    if kind == "object":
        values = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
        return f"map of {_type(values[0])}"
    kinds = kind if isinstance(kind, list) else [kind]
    return "text" if kinds == _TEXT else ", or ".join(_WORDS.get(one, one) for one in map(str, kinds))


def _bounds(schema: JsonSchemaValue) -> str:
    if "minimum" in schema:
        least, most = schema["minimum"], schema.get("maximum")
        return f" from {least:,}" + ("" if most is None else f" to {most:,}")
    if "maxLength" in schema:
        return f" (up to {schema['maxLength']:,} characters)"
    count = schema.get("maxItems") or schema.get("maxProperties")
    return f" (up to {count:,})" if count else ""
