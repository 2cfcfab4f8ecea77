"""Turning a model's answer into a proposal, which can only be about one automation and its workflow."""

import difflib
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Conflict, Forbidden, Unacceptable, unacceptable
from firelane_api.operations import applying, defined
from firelane_api.operations.asking import contacts, repairing, surroundings
from firelane_api.operations.asking.contacts import Contact
from firelane_api.operations.asking.masking import Mask
from firelane_api.operations.asking.repairing import Repair
from firelane_api.operations.differences import differences
from firelane_api.operations.editing import Reach, Subject
from firelane_contracts import jsontext, sources
from firelane_contracts.definitions import SECTIONS
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Model
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem

_LINES_AROUND = 4


class Changed(TypedDict):
    kind: str
    name: str
    diff: list[str]
    """The lines of a unified diff of its YAML."""


class Proposal(TypedDict):
    changes: list[Changed]
    also_affects: list[str]
    """The other automations that run the workflow, if that changes."""
    new_contacts: list[Contact]
    """Hosts, recipients, secrets and the like that it did not use before, or not in this way."""
    warnings: list[str]
    reruns: str
    """The failed run whose fire the test run repeats."""
    token: str
    """Confirms exactly this, for the same person and within an hour."""


class Texts(Model):
    automation: Automation
    workflow: Workflow | None = None


class Scope(NamedTuple):
    """All that a repair may change, as it is now."""

    plan: Plan
    subjects: list[Subject]
    written: dict[str, Any]
    """By kind."""

    @classmethod
    def of(cls, connection: Connection, plan: Plan) -> Self:
        subjects = [Subject("automation", plan.name, plan.project, plan.version)]
        if plan.workflow_name and plan.workflow:
            row = defined.find(connection, "workflow", plan.workflow_name)
            subjects.append(Subject("workflow", row.name, row.project, row.version))
        return cls(plan, subjects, {one.kind: _stored(getattr(plan, one.kind)) for one in subjects})


class Proposer(NamedTuple):
    context: Context
    caller: Caller
    scope: Scope
    mask: Mask
    reach: Reach
    failed_run: str

    async def propose(self, texts: Texts) -> Proposal | None:
        """None if nothing would change. Raises Unacceptable with what the model has to put right."""
        before = self.scope.written
        after = {kind: _stored(getattr(texts, kind)) for kind in before}
        changed = [one for one in self.scope.subjects if differences(before[one.kind], after[one.kind])]
        if not changed:
            return None
        repair = self._repair(changed, after)
        checked = await self._dry_run(repair)
        others = [one["name"] for one in checked["changes"] if one["kind"] == "automation"]
        return {
            "changes": [_changed(one, before[one.kind], after[one.kind]) for one in changed],
            "also_affects": [name for name in others if name != self.scope.plan.name],
            "new_contacts": self._new_contacts(texts),
            "warnings": checked["warnings"],
            "reruns": self.failed_run,
            "token": repairing.sealed(self.context.parts.vault, repair),
        }

    def _repair(self, changed: list[Subject], after: dict[str, Any]) -> Repair:
        project, plan = changed[0].project, self.scope.plan
        if changed[-1].project != project:
            raise unacceptable("workflow", "it is in another project: change it or the automation, not both")
        if changed[-1].kind == "workflow" and after["automation"].get("workflow") != changed[-1].name:
            raise unacceptable("workflow", "leave it out, since the automation would no longer run it")
        # The automation is in the file if it can be, so that the apply itself holds it to its version.
        listed = [one for one in dict.fromkeys([self.scope.subjects[0], *changed]) if one.project == project]
        return Repair(
            by=self.caller.id,
            automation=plan.id,
            version=plan.version,
            file={"project": project, **{SECTIONS[one.kind]: {one.name: after[one.kind]} for one in listed}},
            expected=[(one.kind, one.name, one.version) for one in listed],
            failed_run=self.failed_run,
        )

    async def _dry_run(self, repair: Repair) -> applying.Applied:
        try:
            return await applying.apply(self.context, self.caller, repair.file, repair.options(dry_run=True))
        except Forbidden as refused:
            raise Unacceptable([Problem((), refused.detail)]) from None
        except Conflict as conflict:
            raise Conflict(f"It was changed during the investigation. {conflict.detail}") from None

    def _new_contacts(self, texts: Texts) -> list[Contact]:
        plan, literals = self.scope.plan, self.mask.literals
        assert plan.automation is not None
        same = texts.automation.workflow == plan.automation.workflow
        workflow = texts.workflow if same else surroundings.workflow_of(texts.automation, self.reach)
        known = contacts.of(plan.automation, plan.workflow, literals)
        return [one for one in contacts.of(texts.automation, workflow, literals) if one not in known]


def _stored(definition: Model) -> Any:
    return jsontext.loads(jsontext.dumps(definition.written()))


def _changed(subject: Subject, before: Any, after: Any) -> Changed:
    old, new = (sources.write(one).splitlines() for one in (before, after))
    lines = list(difflib.unified_diff(old, new, lineterm="", n=_LINES_AROUND))
    return {"kind": subject.kind, "name": subject.name, "diff": lines[2:]}
