"""A record as a run sees it, and how much of it a fire may carry."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from firelane_contracts import jsontext
from firelane_contracts.definitions.tables import Table, folded
from firelane_contracts.fields.views import OWN, View, look_up
from firelane_contracts.templates import RenderError, spelled
from firelane_contracts.tokens import MISSING

MAX_REACH = 3
"""How many links in a row a token may follow."""
MOST_BYTES = 2**20
"""Of a view in a fire. Escaped once more, it still fits on the bus."""
UNSAID = "The conditions did not hold. They read a value that the history does not keep."

Wanted = dict[str, "Wanted"]
"""The folded names that tokens read of a record, each with what they read beyond it."""
Tables = Callable[[str], Table | None]


class Seen(NamedTuple):
    table: str
    view: View
    """Its `url` is only a path."""
    withheld: Collection[str] = ()
    """The folded names of fields that the fire was not given."""
    strict: bool = False
    """The view has all that its tokens want, so a field that it lacks has left the table."""

    @property
    def id(self) -> str:
        return str(self.view["id"])

    def at(self, path: Sequence[str], public_url: str = "") -> Any:
        """Raises RenderError."""
        if self.withheld and any(name in self.withheld for name in _absent(self.view, path)):
            raise RenderError(
                f"{spelled(('record', *path))} was not stored with the fire, being kept out of history or too"
                " large, and its record has since been deleted, unlinked or made private"
            )
        is_page = public_url and (not path or path[-1] == "url")
        value = look_up(_placed(self.view, public_url) if is_page else self.view, path)
        if value is MISSING and self.strict and (name := next(_absent(self.view, path), None)):
            raise RenderError(f"The field {name!r}, which this step reads, has been removed or renamed")
        return value


def wanted(root: str, paths: Iterable[Sequence[str]]) -> Wanted:
    tree: Wanted = {}
    for path in paths:
        branch = tree
        for key in path[1:] if path[:1] == (root,) else ():
            if key != "fields" and not (key.isdecimal() and branch is not tree):
                branch = branch.setdefault(folded(key), {})
    return tree


def reach(wants: Wanted) -> int:
    """How many links away the fields may be."""
    return min(max((reach(beyond) + 1 for beyond in wants.values() if beyond), default=0), MAX_REACH)


def storable(view: View, table: Table, wants: Wanted, tables: Tables) -> tuple[View, set[str]]:
    """The view as history may keep it, and the folded names of what that withholds.

    It loses the fields that are kept out of history, what no token reads of linked records, and its largest
    fields while it is too large: first those that no token names.
    """
    withheld: list[str] = []
    kept = _trimmed(view, table, wants, tables, withheld, whole=True)
    if (excess := len(jsontext.dumps(kept)) - MOST_BYTES) > 0:
        sizes = {name: len(jsontext.dumps(value)) for name, value in kept["fields"].items()}
        for name in sorted(sizes, key=lambda name: (folded(name) in wants, -sizes[name])):
            if excess > 0:
                excess -= sizes[name]
                del kept["fields"][name]
                withheld.append(name)
    return kept, set(map(folded, withheld))


def reads_withheld(paths: Iterable[Sequence[str]], origin: Mapping[str, Any] | None) -> bool:
    """Whether any of `paths` may lead to something that the fire with this `origin` was not given."""
    if not origin or "withheld" not in origin:
        return False
    names = origin["withheld"].splitlines()
    return any(folded(key) in names for path in paths if path[0] == "record" for key in path[1:])


def completed(stored: View, live: View) -> View:
    """`stored`, with what it lacks taken from the record as it is now."""
    fields = dict(live.get("fields", {}))
    for name, value in stored.get("fields", {}).items():
        now = {one["id"]: one for one in fields[name]} if _has_pages(fields.get(name)) else {}
        fields[name] = (
            [completed(one, now.get(one["id"], one)) for one in value] if _has_pages(value) else value
        )
    name = live["name"] if stored["name"] == stored["id"] else stored["name"]
    return {**stored, "name": name, "fields": fields}


def _trimmed(
    view: View, table: Table, wants: Wanted, tables: Tables, withheld: list[str], whole: bool
) -> View:
    fields = {}
    for name, value in view.get("fields", {}).items():
        field, beyond = table.fields[name], wants.get(folded(name))
        if beyond is None and not whole:
            continue
        if not field.history:
            withheld.append(name)
        elif field.link and value and (other := tables(field.link)):
            fields[name] = [_trimmed(one, other, beyond or {}, tables, withheld, False) for one in value]
        else:
            fields[name] = value
    if table.naming and not table.fields[table.naming].history:
        withheld += table.naming, "name"
        return {**view, "name": view["id"], "fields": fields}
    return {**view, "fields": fields}


def _absent(view: View, path: Sequence[str]) -> Iterator[str]:
    """The folded names along `path` that the view, or one that it links to, has no field for."""
    if not path or path[0] in OWN:
        return
    typed, *rest = path[1:] if path[0] == "fields" and len(path) > 1 else path
    fields = {folded(name): value for name, value in view.get("fields", {}).items()}
    if folded(typed) not in fields:
        yield folded(typed)
        return
    linked = fields[folded(typed)] if _has_pages(fields[folded(typed)]) else []
    if rest and rest[0].isdecimal():
        linked, rest = linked[int(rest[0]) :][:1], rest[1:]
    for one in linked:
        yield from _absent(one, rest)


def _has_pages(value: Any) -> bool:
    return isinstance(value, list) and any("url" in one for one in value)


def _placed(view: View, public_url: str) -> View:
    if "url" not in view:
        return view
    fields = {
        name: [_placed(one, public_url) for one in value] if _has_pages(value) else value
        for name, value in view.get("fields", {}).items()
    }
    return {**view, "url": public_url + view["url"], "fields": fields}
