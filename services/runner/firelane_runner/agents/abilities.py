"""A tool as the runner knows it, and the checks that each makes before it acts."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection

from firelane_contracts import jsontext
from firelane_contracts.definitions.agents import Agent
from firelane_contracts.model import Model
from firelane_contracts.tokens import Scope, dig
from firelane_platform.models import Tool
from firelane_runner.steps.call import Call, StepFailed
from firelane_store import resources
from firelane_store.resources import M, Resource

A = TypeVar("A", bound=Model)


class Refused(StepFailed):
    """The agent may not do that."""

    PREFIX = "Refused: "

    def __init__(self, why: str) -> None:
        super().__init__(self.PREFIX + why)


@dataclass(frozen=True)
class Ability(Generic[A]):
    name: str
    arguments: type[A]
    """Its docstring describes the tool."""
    use: Callable[[Call, A], Awaitable[Any]]
    choices: Mapping[str, Any]
    """What it can be used on, each with what the model should know. With none it is not offered."""
    once: bool = False
    """A call that a crash cut short is not made again."""

    def tool(self) -> Tool:
        schema = dict(_schema(self.arguments))
        description = f"{schema.pop('description')}\n{jsontext.dumps(self.choices).decode()}"
        return Tool(self.name, description, schema)

    def read(self, written: str) -> A:
        try:
            return self.arguments.model_validate(jsontext.loads(written or "{}"))
        except jsontext.BadJson as error:
            raise StepFailed(f"The arguments are not JSON: {error}") from None
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:5])
            raise StepFailed(f"The arguments are wrong. {'; '.join(faults)}") from None


@cache
def _schema(arguments: type[Model]) -> dict[str, Any]:
    return arguments.model_json_schema()


def must_have(declared: Collection[str], kind: str, name: str) -> None:
    """The words are the same whether or not it exists."""
    if name not in declared:
        raise Refused(f"The {kind} {name[:100]!r} is not among the declared references")


def must_be_approved(agent: Agent, *action: str) -> None:
    if not agent.approves(*action):
        raise Refused(f"{'/'.join(action)[:200]} is not among the agent's approved actions")


def reached(connection: Connection, call: Call, model: type[M], name: str) -> Resource[M]:
    found = resources.find(connection, model, name)
    if found is None or not found.serves(call.run.plan.project):
        raise StepFailed(f"{name!r} is gone, or the project {call.run.plan.project!r} may no longer use it")
    return found


def within_reach(connection: Connection, call: Call, model: type[M], names: Iterable[str]) -> dict[str, M]:
    found = (resources.find(connection, model, name) for name in names)
    return {one.name: one.definition for one in found if one and one.serves(call.run.plan.project)}


def given(**values: Any) -> Scope:
    """Hands what a model wrote to a step's code as `{{inputs.NAME}}`, so that it stays a value."""
    return Scope(lambda path: dig({"inputs": values}, path))
