"""Deciding what an apply changes, and whether it may."""

from collections.abc import Iterable
from typing import Any

from firelane_api.errors import Unacceptable
from firelane_api.operations.applying.edits import SECTIONS, Edit, Edits
from firelane_api.operations.applying.reports import Options
from firelane_api.operations.applying.snapshots import Snapshot, Stored
from firelane_api.operations.differences import Difference, differences
from firelane_contracts import checks, ids, jsontext, references
from firelane_contracts.checks import under
from firelane_contracts.definitions import Definitions, Kind
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.steps import Place
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Model
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem
from firelane_platform.settings import Settings

# Parts of a definition go into its catalog entry, which has to fit on the bus.
_MOST_BYTES = 2**20


class Planner:
    def __init__(self, file: Definitions, snapshot: Snapshot, settings: Settings, options: Options) -> None:
        self._file = file
        self._snapshot = snapshot
        self._settings = settings
        self._edits: dict[tuple[Kind, str], Edit] = {}
        self._errors: list[Problem] = []
        self._warnings: list[Problem] = []
        self._workflows = dict(file.workflows)
        self._pruned = {
            key: stored
            for key, stored in snapshot.stored.items()
            if options.prune
            and stored.project == file.project
            and not stored.trashed_at
            and stored.name not in getattr(file, SECTIONS[stored.kind])
        }

    def plan(self) -> Edits:
        """Raises Unacceptable with everything that is wrong."""
        file = self._file
        self._errors += checks.file_problems(file)
        self._stop_if_wrong()
        for name, mailbox in file.mailboxes.items():
            edit = self._edit("mailbox", name, mailbox)
            edit.saved = None if edit.action == "unchanged" else mailbox
            self._need_secrets(edit.place, [((), secret) for secret in mailbox.secrets()], file.project)
        for name, workflow in file.workflows.items():
            self._plan_workflow(name, workflow)
        for name, automation in file.automations.items():
            self._plan_automation(self._edit("automation", name, automation), automation)
        for key, stored in self._snapshot.stored.items():
            if key not in self._edits:
                self._plan_unlisted(stored)
        self._stop_if_wrong()
        return Edits(file.project, self._snapshot, list(self._edits.values()), self._warnings)

    def _stop_if_wrong(self) -> None:
        if self._errors:
            raise Unacceptable(self._errors)

    def _edit(self, kind: Kind, name: str, model: Model) -> Edit:
        project, stored = self._file.project, self._snapshot.stored.get((kind, name))
        encoded = jsontext.dumps(model.written())
        if len(encoded) > _MOST_BYTES:
            self._errors.append(Problem((SECTIONS[kind], name), "one definition may come to at most 1 MB"))
        if stored is None:
            edit = self._edits[kind, name] = Edit(kind, name, ids.fresh(), project, "created", 1, None)
            return edit
        edit = self._unchanged(stored)
        if stored.project != project:
            message = (
                f"this name is taken in the project {stored.project!r}; names are unique across projects"
            )
            self._errors.append(Problem(edit.place, message))
            return edit
        edit.diff = _differences(stored, encoded)
        if edit.diff or (stored.trashed_at and kind != "automation"):
            edit.action, edit.version = "updated", stored.version + 1
        return edit

    def _unchanged(self, stored: Stored) -> Edit:
        edit = Edit(stored.kind, stored.name, stored.id, stored.project, "unchanged", stored.version, stored)
        self._edits[stored.kind, stored.name] = edit
        return edit

    def _plan_workflow(self, name: str, workflow: Workflow) -> None:
        edit = self._edit("workflow", name, workflow)
        self._need_mailboxes(edit.place, references.mailboxes(workflow), edit.project)
        self._need_secrets(edit.place, references.secrets(workflow), edit.project)
        if edit.action != "unchanged":
            edit.saved = Plan(**_identity(edit), workflow_id=edit.id, workflow=workflow)

    def _plan_automation(self, edit: Edit, automation: Automation) -> None:
        place, stored, trigger = edit.place, edit.stored, automation.trigger
        if stored and stored.trigger != trigger.kind:
            message = f"the kind of trigger cannot change from {stored.trigger}; add a new automation instead"
            self._errors.append(Problem((*place, "trigger"), message))
        if stored and stored.trashed_at:
            message = (
                f"it stays in the trash; bring it back with `firelane unarchive {edit.name}`"
                f" or POST /api/v1/automations/{edit.name}/restore"
            )
            self._warnings.append(Problem(place, message))
        if edit.action != "unchanged":
            self._errors += under(place, checks.too_frequent(trigger, self._snapshot.rules))
        kafka = self._settings.kafka_prefix if self._settings.kafka_bootstrap else None
        self._errors += under(place, checks.kafka_problems(trigger, kafka))
        self._need_mailboxes(place, references.mailboxes(automation), edit.project)
        self._need_secrets(place, references.secrets(automation), edit.project)
        name = automation.workflow
        if name is None or self._is_usable((*place, "workflow"), "workflow", name, edit.project):
            self._resolve(edit, automation, self._errors)

    def _resolve(self, edit: Edit, automation: Automation, errors: list[Problem]) -> None:
        """Join it to its workflow, and give it a new version if either has changed."""
        target: dict[str, Any] = {}
        if name := automation.workflow:
            workflow, edited = self._workflow(name), self._edits.get(("workflow", name))
            target = {"workflow": workflow, "workflow_id": (edited or self._stored("workflow", name)).id}
            errors += under(edit.place, checks.misfits(automation, workflow))
            self._warnings += under(edit.place, checks.empty_roots(automation, workflow))
            if edited and edited.saved and edit.action == "unchanged":
                edit.action, edit.version = "updated", edit.version + 1
                edit.diff = [
                    {"path": ["workflow", "version"], "before": edited.version - 1, "after": edited.version}
                ]
        if edit.action != "unchanged":
            edit.saved = Plan(**_identity(edit), automation=automation, **target)

    def _plan_unlisted(self, stored: Stored) -> None:
        """What the file leaves out may be pruned, use something pruned, or use a workflow that changes."""
        if (stored.kind, stored.name) in self._pruned:
            self._unchanged(stored).action = "trashed"
        elif stored.kind != "mailbox" and self._pruned and not stored.trashed_at:
            self._keep_what_it_uses(stored)
        if stored.kind != "automation" or stored.workflow_id is None:
            return
        workflow = self._edits.get(("workflow", stored.written["workflow"]))
        if workflow and workflow.saved and ("automation", stored.name) not in self._pruned:
            shelved = stored.status in ("archived", "trashed")
            automation = Automation.model_validate(stored.written, extra="ignore")
            self._resolve(self._unchanged(stored), automation, self._warnings if shelved else self._errors)

    def _keep_what_it_uses(self, stored: Stored) -> None:
        used: list[tuple[Kind, str]] = [("workflow", stored.written.get("workflow"))]
        if b'"mailbox"' in stored.content:
            plan = Plan.decode(stored.content)
            used += [("mailbox", name) for _, name in references.mailboxes(plan.automation or plan.target)]
        for kind, name in self._pruned.keys() & used:
            message = f"the {kind} {name!r} cannot be pruned: the {stored.kind} {stored.name!r} uses it"
            self._errors.append(Problem((SECTIONS[kind],), message))

    def _stored(self, kind: Kind, name: str) -> Stored:
        return self._snapshot.stored[kind, name]

    def _workflow(self, name: str) -> Workflow:
        if name not in self._workflows:
            self._workflows[name] = Plan.decode(self._stored("workflow", name).content).target
        return self._workflows[name]

    def _is_usable(self, place: Place, kind: Kind, name: str, project: str) -> bool:
        if name in getattr(self._file, SECTIONS[kind]):
            return True
        stored = self._snapshot.stored.get((kind, name))
        if stored is None or stored.trashed_at:
            why = f"does not exist; define it under {SECTIONS[kind]}"
        elif (kind, name) in self._pruned:
            why = "is in use here, so it cannot be pruned; keep it in the file"
        elif not self._snapshot.reaches(project, stored.project):
            why = f"belongs to the private project {stored.project!r}"
        else:
            return True
        self._errors.append(Problem(place, f"the {kind} {name!r} {why}"))
        return False

    def _need_mailboxes(self, place: Place, uses: Iterable[tuple[Place, str]], project: str) -> None:
        for within, name in uses:
            self._is_usable((*place, *within), "mailbox", name, project)

    def _need_secrets(self, place: Place, uses: Iterable[tuple[Place, str]], project: str) -> None:
        for name, within in {name: within for within, name in uses}.items():
            home = self._snapshot.secrets.get(name)
            if home is None or not self._snapshot.reaches(project, home):
                why = f"belongs to the private project {home!r}" if home else "is not set yet"
                self._warnings.append(Problem((*place, *within), f"the secret {name!r} {why}"))


def _differences(stored: Stored, encoded: bytes) -> list[Difference]:
    # Most of a file is as it was, which its bytes show at a fraction of the cost.
    if encoded == jsontext.dumps(stored.written):
        return []
    return differences(stored.written, jsontext.loads(encoded))


def _identity(edit: Edit) -> dict[str, Any]:
    return {"id": edit.id, "version": edit.version, "name": edit.name, "project": edit.project}
