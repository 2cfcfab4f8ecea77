"""Doing work once for each set of values that it reads, since those tend to come again and again."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, Generic, TypeVar

from firelane_contracts.payloads import BadPayload
from firelane_contracts.templates import Path
from firelane_contracts.tokens import MISSING

_REMEMBERED = 5000
_LONGEST_TEXT = 320

Roots = TypeVar("Roots", bound=Callable[[Path], Any])
T = TypeVar("T")


class Recall(Generic[Roots, T]):
    """The result of `work` must depend on nothing but the values at `paths`."""

    def __init__(self, paths: Iterable[Path], work: Callable[[Roots], T]) -> None:
        self._paths = set(paths)
        self._work = work
        self._known: dict[tuple[object, ...], T] = {}

    def __call__(self, roots: Roots) -> T:
        try:
            key = self._key(roots)
        except BadPayload:
            key = None
        if key is None:
            return self._work(roots)
        if key not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[key] = self._work(roots)
        return self._known[key]

    def _key(self, roots: Roots) -> tuple[object, ...] | None:
        key: tuple[object, ...] = ()
        for path in self._paths:
            value = roots(path)
            short = isinstance(value, str) and len(value) <= _LONGEST_TEXT
            if short or type(value) is int or value is None or value is MISSING:
                key += (value,)
            elif isinstance(value, (bool, Decimal)):
                # 1, 1.0 and true are equal, and are not rendered alike.
                key += ((str(value),),)
            else:
                return None
        return key
