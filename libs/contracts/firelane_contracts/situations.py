"""What each step has at hand, as far as the steps before and around it decide that."""

from collections.abc import Iterator
from typing import NamedTuple

from firelane_contracts.definitions.steps import RESULT_ROOTS, Step
from firelane_contracts.model import Place


class Situation(NamedTuple):
    results: frozenset[str] = frozenset()
    """The token roots that earlier steps have filled."""
    found: str | None = None
    """The table of the latest `find_records`."""
    in_hand: str | None = None
    """The table of the found record that the step runs for."""
    item_is_record: bool = False
    loops: int = 0


_AT_THE_START = Situation()


def situated(
    steps: list[Step], place: Place = ("steps",), here: Situation = _AT_THE_START
) -> Iterator[tuple[Place, Step, Situation]]:
    """As `walk`, with each step's situation."""
    for number, step in enumerate(steps):
        yield (*place, number), step, here
        if step.for_each:
            inside = here._replace(item_is_record=False, loops=here.loops + 1)
            yield from situated(step.for_each.steps, (*place, number, "for_each", "steps"), inside)
        if step.kind in RESULT_ROOTS:
            here = here._replace(results=here.results | {RESULT_ROOTS[step.kind]})
        if find := step.find_records:
            here = here._replace(found=find.table)
            if find.for_each:
                here = here._replace(in_hand=find.table, item_is_record=True, loops=here.loops + 1)
