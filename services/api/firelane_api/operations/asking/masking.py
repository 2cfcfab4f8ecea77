"""Keeping credentials from a model, and putting those of a definition back into its answer."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from firelane_api.errors import Unacceptable
from firelane_api.operations.asking import spotting
from firelane_contracts.credentials import MASK, SHORTEST, is_credential, masked_text, spellings
from firelane_contracts.model import Place
from firelane_contracts.problems import Problem

_STAND_IN = re.compile(rf"\[hidden-\d+\]|{re.escape(MASK)}")
# Below these the keys are the author's own. Elsewhere they are the format's, whose `secret` is only a name.
_FREE = {"headers", "query", "json", "form", "with", "data", "inputs", "fields", "set", "match"}
_OF_AN_INPUT = ("type", "description")
_PLAIN_HEADER = re.compile(r"content-|accept|user-agent|version|date|retry-after", re.IGNORECASE)


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    elif value is not None and not isinstance(value, bool):
        yield place, value


def _mapped(value: Any, change: Callable[[Place, Any], Any], place: Place = ()) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change, (*place, number)) for number, item in enumerate(value)]
    return value if value is None or isinstance(value, bool) else change(place, value)


def _holds_credential(place: Place) -> bool:
    """Any header that is not known to be harmless counts, as it does when a request is redirected."""
    keys = [key for key in place if isinstance(key, str)]
    header = "headers" in keys[:-1] and not _PLAIN_HEADER.search(keys[-1])
    return header or any(map(is_credential, keys))


def _in_definition(place: Place) -> bool:
    start = next((number for number, key in enumerate(place) if key in _FREE), len(place))
    declares = place[start : start + 1] == ("inputs",) and place[-1] in _OF_AN_INPUT and place[-2] != "inputs"
    return not declares and _holds_credential(place[start:])


def _is_hidden_whole(place: Place, value: Any) -> bool:
    """A number, or a text so short that it would turn up all over the rest."""
    return _in_definition(place) and (not isinstance(value, str) or 0 < len(value) < SHORTEST)


def _pattern(texts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")


class Mask:
    """What is written in `definitions` gets a stand-in, and only that can come back. `secrets` never do."""

    def __init__(self, definitions: Any, secrets: Iterable[str]) -> None:
        self._secrets = spellings(secrets)
        self._stand_ins: dict[str, str] = {}
        """By the `repr` of what they stand for, since 1 and 1.0 are not the same to a step's target."""
        self._values: dict[str, Any] = {}
        self.literals: dict[str, str] = {}
        """Those that are long enough to be looked for in other text, each with what to call it."""
        for place, value in leaves(definitions):
            for literal in self._written_in(place, value):
                stand_in = self._stand_ins.setdefault(repr(literal), f"[hidden-{len(self._stand_ins) + 1}]")
                self._values[stand_in] = literal
                if len(str(literal)) >= SHORTEST:
                    self.literals.setdefault(str(literal), f"the value in {_last_key(place)}")
        self._secrets = sorted({*self._secrets, *spellings(self.literals)}, key=len, reverse=True)
        self._written = _pattern(one for one in self.literals if repr(one) in self._stand_ins)

    def definition(self, value: Any) -> Any:
        def hidden(place: Place, leaf: Any) -> Any:
            if _is_hidden_whole(place, leaf):
                return self._stand_ins[repr(leaf)]
            if isinstance(leaf, str):
                return self._written.sub(lambda found: self._stand_ins[repr(found[0])], leaf)
            return leaf

        return _mapped(value, hidden)

    def restored(self, value: Any) -> Any:
        """Raises Unacceptable for a stand-in that stands for nothing."""

        def shown(place: Place, leaf: Any) -> Any:
            if not isinstance(leaf, str):
                return leaf
            if unknown := [one for one in _STAND_IN.findall(leaf) if one not in self._values]:
                raise Unacceptable([Problem(place, f"{unknown[0]} stands for nothing that you can use")])
            return self._values.get(leaf, _STAND_IN.sub(lambda one: str(self._values[one[0]]), leaf))

        return _mapped(value, shown)

    def text(self, text: str) -> str:
        """For what is not a definition: nothing in it comes back."""
        spotted = [one for one in spotting.in_text(text) if len(one) >= SHORTEST]
        # One after the other, since a spotted one may overlap a known one and leave the rest of it.
        return _pattern(spotted).sub(MASK, masked_text(text, self._secrets))

    def data(self, value: Any) -> Any:
        def hidden(place: Place, leaf: Any) -> Any:
            masked = MASK if _holds_credential(place) else self.text(str(leaf))
            return leaf if masked == str(leaf) else masked

        return _mapped(value, hidden)

    def _written_in(self, place: Place, value: Any) -> Iterator[Any]:
        if _is_hidden_whole(place, value):
            yield value
        if not isinstance(value, str):
            return
        found = [*(spotting.in_value(value) if _in_definition(place) else ()), *spotting.in_text(value)]
        found += [form for form in self._secrets if form in value]
        # What only looks like a stand-in has to come back as it was, too.
        yield from (one for one in [*found, *_STAND_IN.findall(value)] if len(one) >= SHORTEST)


def _last_key(place: Place) -> str:
    return next(key for key in reversed(place) if isinstance(key, str))
