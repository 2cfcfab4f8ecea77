"""What the JSON Schema of the definitions says about one value, in the terms that a form needs."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from firelane_contracts.definitions import Definitions

Schema = dict[str, Any]


@cache
def _models() -> dict[str, Schema]:
    models: dict[str, Schema] = Definitions.model_json_schema()["$defs"]
    return models


def of_model(name: str) -> "Shape":
    return Shape(_models()[name])


def _variants(schema: Schema) -> list[Schema]:
    if "$ref" in schema:
        return _variants(_models()[schema["$ref"].rpartition("/")[2]])
    members = None if "properties" in schema else schema.get("anyOf") or schema.get("oneOf")
    if members:
        return [variant for member in members for variant in _variants(member)]
    return [] if schema.get("type") == "null" else [schema]


@dataclass(frozen=True)
class Shape:
    schema: Schema

    @cached_property
    def variants(self) -> list[Schema]:
        return _variants(self.schema)

    @cached_property
    def model(self) -> Schema:
        """The object with known keys that it may be, if any."""
        return next((one for one in self.variants if "properties" in one), {})

    @property
    def title(self) -> str:
        return str(self.model.get("title", ""))

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        return {key: Shape(schema) for key, schema in self.model.get("properties", {}).items()}

    @property
    def required(self) -> list[str]:
        return list(self.model.get("required", ()))

    @cached_property
    def item(self) -> "Shape | None":
        """Of the list that it may be."""
        return next((Shape(one.get("items", {})) for one in self._of_type("array")), None)

    @cached_property
    def entry(self) -> "Shape | None":
        """Of the values of the open mapping that it may be."""
        for one in self._of_type("object"):
            if "properties" not in one:
                values: Any = one.get("additionalProperties") or next(
                    iter(one.get("patternProperties", {}).values()), {}
                )
                return Shape(values if isinstance(values, dict) else {})
        return None

    @cached_property
    def plain(self) -> "Shape | None":
        """The text, number or truth that it may be."""
        found = [one for one in self.variants if one.get("type") not in ("array", "object")]
        return Shape({"anyOf": found}) if found else None

    @cached_property
    def types(self) -> set[str]:
        named = (one.get("type", "any") for one in self.variants)
        return {name for names in named for name in ([names] if isinstance(names, str) else names)}

    @property
    def takes_tokens(self) -> bool:
        """`Text` accepts numbers and truths in its schema, and makes text of them."""
        return self.types == {"string", "number", "boolean"}

    @cached_property
    def choices(self) -> list[Any]:
        each = [one.get("enum") or ([one["const"]] if "const" in one else []) for one in self.variants]
        return self.schema.get("enum") or ([choice for some in each for choice in some] if all(each) else [])

    @property
    def is_patterned(self) -> bool:
        return any("pattern" in one for one in self.variants)

    @property
    def default(self) -> Any:
        return self.schema.get("default")

    @property
    def help(self) -> str:
        return " ".join(self.schema.get("description", "").split())

    def _of_type(self, name: str) -> list[Schema]:
        return [one for one in self.variants if one.get("type") == name]
