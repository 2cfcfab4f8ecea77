"""Deciding what an apply changes, and whether it may."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from firelane_api.callers import Caller
from firelane_api.errors import Unacceptable
from firelane_api.operations.applying import fitting, permitting
from firelane_api.operations.applying.edits import Edit, Edits
from firelane_api.operations.applying.reports import Options
from firelane_api.operations.applying.snapshots import Snapshot, Stored
from firelane_api.operations.differences import Difference, differences
from firelane_contracts import apps, checks, ids, jsontext, references
from firelane_contracts.checks import under
from firelane_contracts.definitions import RESOURCES, SECTIONS, Definitions
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.model import Kind, Model, Place, Use
from firelane_contracts.plans import Plan
from firelane_contracts.problems import Problem
from firelane_platform.settings import Settings

# Parts of a definition go into its catalog entry, which has to fit on the bus.
_MOST_BYTES = 2**20


class Planner:
    def __init__(
        self, file: Definitions, snapshot: Snapshot, settings: Settings, options: Options, caller: Caller
    ) -> None:
        self._caller = caller
        self._file = file
        self._snapshot = snapshot
        self._settings = settings
        self._edits: dict[tuple[Kind, str], Edit] = {}
        self._errors: list[Problem] = []
        self._warnings: list[Problem] = []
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
        for kind, section in SECTIONS.items():
            for name, definition in getattr(file, section).items():
                self._plan_listed(self._edit(kind, name, definition), definition)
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
            where = f" in the project {stored.project!r}" if self._caller.may_read(stored.project) else ""
            message = f"this name is taken{where}; names are unique across projects"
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

    def _plan_listed(self, edit: Edit, definition: Model) -> None:
        if edit.project != self._file.project:
            return
        if edit.action != "unchanged":
            permitting.refuse_forbidden(self._caller, edit, definition)
            self._errors += permitting.secrets_out_of_reach(self._caller, edit, definition, self._snapshot)
        if isinstance(definition, Automation):
            self._check_trigger(edit, definition)
        if not self._has_all(edit, list(references.uses(definition))):
            return
        if isinstance(definition, Automation):
            self._resolve(edit, definition, self._errors)
            return
        self._errors += self._misfits(edit, definition)
        if edit.action != "unchanged" and edit.kind in RESOURCES:
            edit.saved = definition
        elif edit.action != "unchanged":
            edit.saved = Plan(**_identity(edit) | {"workflow_id": edit.id, edit.kind: definition})

    def _misfits(self, edit: Edit, definition: Model) -> list[Problem]:
        def warn(problem: Problem) -> None:
            self._warnings += under(edit.place, [problem])

        site = fitting.Site(
            edit.name,
            edit.project,
            definition,
            self._find,
            self._settings,
            self._snapshot,
            warn,
            self._pruned,
        )
        return under(edit.place, fitting.problems(site))

    def _check_trigger(self, edit: Edit, automation: Automation) -> None:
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

    def _resolve(self, edit: Edit, automation: Automation, errors: list[Problem]) -> None:
        """Join it to its workflow or agent, and give it a new version if either has changed."""
        target: dict[str, Any] = {}
        errors += self._misfits(edit, automation)
        if key := automation.shared_target:
            shared, edited = self._find(*key), self._edits.get(key)
            target = {key[0]: shared, "workflow_id": (edited or self._snapshot.stored[key]).id}
            if isinstance(shared, Workflow):
                errors += under(edit.place, checks.misfits(automation, shared))
                self._warnings += under(edit.place, checks.empty_roots(automation, shared))
            if edited and edited.saved and edit.action == "unchanged":
                edit.action, edit.version = "updated", edit.version + 1
                edit.diff = [
                    {"path": [key[0], "version"], "before": edited.version - 1, "after": edited.version}
                ]
        if edit.action != "unchanged":
            edit.saved = Plan(**_identity(edit), automation=automation, **target)

    def _plan_unlisted(self, stored: Stored) -> None:
        """What the file leaves out may be pruned, use something pruned, or use a workflow that changes."""
        if (stored.kind, stored.name) in self._pruned:
            self._unchanged(stored).action = "trashed"
        elif self._pruned and not stored.trashed_at:
            self._keep_what_it_uses(stored)
        if stored.kind != "automation" or stored.workflow_id is None:
            return
        kind: Kind = "agent" if stored.written.get("agent") else "workflow"
        target = self._edits.get((kind, stored.written[kind]))
        if target and target.saved and ("automation", stored.name) not in self._pruned:
            shelved = stored.status in ("archived", "trashed")
            automation = Automation.model_validate(stored.written, extra="ignore")
            self._resolve(self._unchanged(stored), automation, self._warnings if shelved else self._errors)

    def _keep_what_it_uses(self, stored: Stored) -> None:
        # Decoding is slow, and most definitions do not so much as spell a pruned name.
        suspects = [
            key for key in self._pruned if key[0] != "automation" and key[1].encode() in stored.content
        ]
        used = {use[1:] for use in references.uses(stored.definition)} if suspects else set()
        for kind, name in (key for key in suspects if key in used):
            user = f"the {stored.kind} {stored.name!r}" if self._sees(stored.project) else "another project"
            message = f"the {kind} {name!r} cannot be pruned: {user} uses it"
            self._errors.append(Problem((SECTIONS[kind],), message))

    def _sees(self, project: str) -> bool:
        return project == self._file.project or self._caller.may_read(project)

    def _find(self, kind: Kind, name: str) -> Model | None:
        listed: Model | None = getattr(self._file, SECTIONS[kind]).get(name)
        stored = self._snapshot.stored.get((kind, name))
        return listed or (stored.definition if stored else None)

    def _is_usable(self, place: Place, kind: Kind, name: str, project: str) -> bool:
        if name in getattr(self._file, SECTIONS[kind]):
            return True
        stored = self._snapshot.stored.get((kind, name))
        if stored is None or stored.trashed_at or not self._sees(stored.project):
            why = f"does not exist; define it under {SECTIONS[kind]}{self._nearest(kind, name, project)}"
        elif (kind, name) in self._pruned:
            why = "is in use here, so it cannot be pruned; keep it in the file"
        elif not self._snapshot.reaches(project, stored.project):
            why = f"belongs to the private project {stored.project!r}"
        else:
            return True
        self._errors.append(Problem(place, f"the {kind} {name!r} {why}"))
        return False

    def _nearest(self, kind: Kind, name: str, project: str) -> str:
        known = [*getattr(self._file, SECTIONS[kind]), *(apps.shipped_names() if kind == "app" else ())]
        kept = (one for one in self._snapshot.stored.values() if one.kind == kind and not one.trashed_at)
        known += [one.name for one in kept if self._snapshot.reaches(project, one.project)]
        return "".join(
            f", or did you mean {near!r}?" for near in get_close_matches(name.lower(), known, 1, 0.75)
        )

    def _has_all(self, edit: Edit, uses: list[Use]) -> bool:
        self._need_secrets(
            edit.place, [(use.place, use.name) for use in uses if use.kind == "secret"], edit.project
        )
        usable = [
            self._is_usable((*edit.place, *use.place), use.kind, use.name, edit.project)
            for use in uses
            if use.kind != "secret"
        ]
        return all(usable)

    def _need_secrets(self, place: Place, uses: Iterable[tuple[Place, str]], project: str) -> None:
        for name, within in {name: within for within, name in uses}.items():
            home = self._snapshot.secrets.get(name)
            if home is None or not self._snapshot.reaches(project, home):
                why = (
                    f"belongs to the private project {home!r}"
                    if home and self._sees(home)
                    else "is not set yet"
                )
                self._warnings.append(Problem((*place, *within), f"the secret {name!r} {why}"))


def _differences(stored: Stored, encoded: bytes) -> list[Difference]:
    # Most of a file is as it was, which its bytes show at a fraction of the cost.
    if encoded == jsontext.dumps(stored.written):
        return []
    return differences(stored.written, jsontext.loads(encoded))


def _identity(edit: Edit) -> dict[str, Any]:
    return {"id": edit.id, "version": edit.version, "name": edit.name, "project": edit.project}
