"""The parts of a form. Each shows one value of a draft, and reads that value back from what was posted.

A control whose text comes back as it was shown returns the very value that it was given. That is why saving
an untouched form changes nothing, however the value could have been spelled.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import quote

from firelane_api.console.editor import drafts, spellings
from firelane_api.console.editor.drafts import ABSENT
from firelane_contracts.model import Place

Posted = Mapping[str, str]


def id_of(place: Place) -> str:
    parts = (quote(str(part), safe="", errors="surrogatepass") for part in place)
    return ".".join(["f", *(part.replace(".", "%2E").replace("~", "%7E") for part in parts)])


@dataclass(kw_only=True)
class Control:
    macro: ClassVar[str]
    place: Place
    value: Any = ABSENT
    role: str = ""
    """Tells apart controls of one place, such as a row's name and its value."""
    label: str = ""
    help: str = ""
    required: bool = False
    empty: Any = ABSENT
    """What it reads as once it has been emptied."""
    errors: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return id_of(self.place) + (f"~{self.role}" if self.role else "")

    @property
    def is_filled(self) -> bool:
        return drafts.is_set(self.value) and self.value not in (drafts.BLANK, {}, [])

    @property
    def has_errors(self) -> bool:
        return any(control.errors for control in self.walk())

    def parts(self) -> list["Control"]:
        return []

    def walk(self) -> Iterator["Control"]:
        yield self
        for part in self.parts():
            yield from part.walk()

    def read(self, posted: Posted) -> Any:
        raise NotImplementedError

    def asked(self, posted: Posted, verb: str) -> str | None:
        """What follows the verb, if the button that was pressed is this control's `VERB ID ARGUMENT`."""
        pressed, id, argument, *_ = [*posted.get("do", "").split(" "), "", ""]
        return argument if (pressed, id) == (verb, self.id) else None


@dataclass(kw_only=True)
class Entry(Control):
    """A text box, or a list to choose from if it has `options`."""

    macro = "entry"
    spelling: spellings.Spelling = spellings.TEXT
    options: dict[str, str] | None = None
    suggestions: list[str] = field(default_factory=list)
    placeholder: str = ""
    input_type: str = "text"
    style: str = ""
    """Any of `long`, `short`, `code`, `tokens`, `path`, `list` and `cards`."""
    reshapes: bool = False
    """Other controls depend on it, so the form is drawn again when it changes."""

    def __post_init__(self) -> None:
        if self._has_text and not drafts.is_unreadable(self.value) and not self.spelling.keeps(self.value):
            self.spelling = spellings.JSON

    @property
    def _has_text(self) -> bool:
        if self.value is None:
            return self.spelling in (spellings.LOOSE, spellings.JSON)
        if self.value == "":
            return self.empty != "" and self.spelling is not spellings.TEXT
        return self.value is not ABSENT and self.value != []

    @property
    def text(self) -> str:
        if drafts.is_unreadable(self.value):
            return _as_typed(self.value[1:])
        return _as_typed(self.spelling.show(self.value)) if self._has_text else ""

    def typed(self, posted: Posted) -> str:
        return _as_typed(posted.get(self.id, self.text))

    def read(self, posted: Posted) -> Any:
        text = self.typed(posted)
        if text == self.text:
            return self.value
        return self.spelling.read(text) if text.strip() else self.empty


def _as_typed(text: str) -> str:
    """What a browser makes of `text`, whose line ends it does not keep apart."""
    plain = text.replace("\r\n", "\n").replace("\r", "\n").replace(drafts.MARK, "")
    return plain.encode(errors="backslashreplace").decode()


@dataclass(kw_only=True)
class Tick(Control):
    macro = "tick"
    default: bool = False

    @property
    def on(self) -> bool:
        return self.value if isinstance(self.value, bool) else self.default

    def read(self, posted: Posted) -> Any:
        on = posted[self.id] == "on" if self.id in posted else self.on
        if on == self.on:
            return self.value
        return self.empty if on == self.default and not self.required else on


@dataclass(kw_only=True)
class Group(Control):
    """An object with known keys."""

    macro = "group"
    model: str = ""
    main: list[Control] = field(default_factory=list)
    more: list[Control] = field(default_factory=list)
    choice: Entry | None = None
    """Which one of some keys it has."""
    choice_at: int = 0
    """How many of `main` come before the choice."""
    switch: Tick | None = None
    """Whether it is there at all, where an empty one means something."""
    seed: Callable[[str], Any] = lambda _: ABSENT
    """What a key starts as when it is chosen."""
    applies: Mapping[str, Callable[[dict[str, Any]], object]] = field(default_factory=dict)
    """Keys that make sense only with some values of others."""

    def parts(self) -> list[Control]:
        return [*filter(None, (self.switch, self.choice)), *self.main, *self.more]

    def read(self, posted: Posted) -> Any:
        before = self.value if isinstance(self.value, dict) else {}
        after = dict(before)
        for control in (*self.main, *self.more):
            _put(after, control, posted)
        if self.choice and (chosen := self.choice.typed(posted)) != self.choice.text:
            drafts.shelve(after, self.choice.text)
            drafts.unshelve(after, chosen, self.seed(chosen))
        for key, applies in self.applies.items():
            if bool(applies(before)) != bool(applies(after)):
                (drafts.unshelve if applies(after) else drafts.shelve)(after, key)
        if not after and not before:
            return self.value
        return after if after or self.switch else self.empty


def _put(mapping: dict[str, Any], control: Control, posted: Posted) -> None:
    key, value = str(control.place[-1]), control.read(posted)
    if value is ABSENT:
        mapping.pop(key, None)
    else:
        mapping[key] = value
    switch = control.switch if isinstance(control, Group) else None
    if switch and (on := switch.read(posted)) != switch.on:
        if on is True:
            drafts.unshelve(mapping, key, {})
        else:
            drafts.shelve(mapping, key)


@dataclass(kw_only=True)
class Either(Control):
    """A value that is a plain one or an object, such as the length or the end of a wait."""

    macro = "either"
    choice: Entry
    inner: Control

    def parts(self) -> list[Control]:
        return [self.choice, self.inner]

    def read(self, posted: Posted) -> Any:
        chosen = self.choice.typed(posted)
        if chosen == self.choice.text:
            return self.inner.read(posted)
        return {} if chosen == "object" else self.empty
