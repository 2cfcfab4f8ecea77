"""One definition among the others, as they will stand after the apply."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from firelane_api.operations.applying.snapshots import Snapshot
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import Step, walk
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Kind, Model, Place
from firelane_contracts.problems import Problem
from firelane_platform.settings import Settings


@dataclass(frozen=True, slots=True)
class Site:
    name: str
    project: str
    definition: Model
    find: Callable[[Kind, str], Model | None]
    """Finds all that the definition names. None for anything that does not exist."""
    settings: Settings
    snapshot: Snapshot
    warn: Callable[[Problem], None] = lambda _: None
    """Its path starts inside the definition, as an error's does."""
    pruned: Collection[tuple[Kind, str]] = ()

    def steps(self) -> Iterator[tuple[Place, Step]]:
        """Its own steps."""
        if isinstance(self.definition, Automation | Workflow):
            yield from walk(self.definition.steps or [])

    def steps_run(self) -> Iterator[tuple[Place, Step]]:
        """With those of the workflow that it runs, whose faults with this trigger are put at `workflow`."""
        yield from self.steps()
        if isinstance(self.definition, Automation) and (name := self.definition.workflow):
            workflow = self.find("workflow", name)
            assert isinstance(workflow, Workflow)
            yield from ((("workflow",), step) for _, step in walk(workflow.steps))
