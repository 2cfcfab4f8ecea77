"""What can be wrong with print templates and pdf steps."""

from collections.abc import Iterator
from dataclasses import replace

from firelane_api.operations.applying.fitting import records
from firelane_api.operations.applying.fitting.record_tokens import fault, table_named
from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts import checks, references
from firelane_contracts.definitions import Definitions
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.definitions.printing import PrintTemplate
from firelane_contracts.definitions.steps import Step
from firelane_contracts.definitions.workflow import Workflow
from firelane_contracts.printing import layouts
from firelane_contracts.problems import Problem
from firelane_contracts.situations import situated
from firelane_contracts.templates import Path, dotted, spelled
from firelane_platform.printing import needs


def problems(site: Site) -> Iterator[Problem]:
    if isinstance(site.definition, PrintTemplate):
        yield from _template_problems(site, site.definition)
    for place, step in site.steps():
        if step.pdf:
            yield from checks.under((*place, "pdf"), _lacking())
            for token in references.tokens_in(step.pdf.filename, (*place, "pdf", "filename")):
                if token.path[:1] == ("secrets",):
                    yield Problem(token.place, "a secret cannot be part of a file's name")
    if any(step.pdf for _, step in site.steps_run()):
        yield from _misfits(site)


def _lacking() -> Iterator[Problem]:
    if missing := needs.lacking():
        yield Problem((), f"to print, {missing}")


def _template_problems(site: Site, template: PrintTemplate) -> Iterator[Problem]:
    yield from _lacking()
    try:
        layouts.layout(template)
    except layouts.BadLayout as error:
        yield Problem((error.key,), str(error))
    before = site.snapshot.stored.get(("template", site.name))
    if before and before.definition != template:
        yield from _broken_elsewhere(site)


def _broken_elsewhere(site: Site) -> Iterator[Problem]:
    """Among those that use this template and that the file leaves out."""
    for key, stored in site.snapshot.stored.items():
        prints = b'"pdf"' in stored.content and not (stored.trashed_at or key in site.pruned)
        if not prints or site.find(*key) is not stored.definition:
            continue
        user = replace(
            site, name=stored.name, project=stored.project, definition=stored.definition, warn=lambda _: None
        )
        for problem in _misfits(user, site.name):
            if stored.project != site.project:
                site.warn(Problem(("html",), f"this no longer fits a {stored.kind} of another project"))
                break
            found = Problem(("html",), f"for the {stored.kind} {stored.name!r}, {problem.message}")
            if stored.status == "archived":
                site.warn(found)
            else:
                yield found


def _misfits(site: Site, only: str | None = None) -> Iterator[Problem]:
    """Of the templates' tokens and the fields that are saved to, with the trigger and the steps before."""
    definition = site.definition
    if not isinstance(definition, Automation | Workflow):
        return
    name = definition.workflow if isinstance(definition, Automation) else None
    if not isinstance(shared := name and site.find("workflow", name), Workflow):
        own = definition.steps or []
        yield from (*_general(site, own, only), *_of_records(site, own, only))
        return
    # A root that this trigger leaves empty may well be meant in a shared workflow.
    for problem in _general(site, shared.steps, only):
        site.warn(Problem(("workflow",), problem.message))
    yield from (Problem(("workflow",), one.message) for one in _of_records(site, shared.steps, only))


def _general(site: Site, steps: list[Step], only: str | None) -> Iterator[Problem]:
    section = "automations" if isinstance(site.definition, Automation) else "workflows"
    file = Definitions().model_copy(update={section: {site.name: _probe(site, steps, only).definition}})
    return _of_templates(steps, (Problem(one.path[2:], one.message) for one in checks.file_problems(file)))


def _of_records(site: Site, steps: list[Step], only: str | None) -> Iterator[Problem]:
    yield from _of_templates(steps, records.problems(_probe(site, steps, only)))
    triggering = site.definition.trigger.record_table if isinstance(site.definition, Automation) else None
    for place, step, here in situated(steps):
        for path in _paths(site, step, only):
            if here.found and path[:2] == ("found", "records") and (why := fault(site, here.found, path[3:])):
                yield Problem((*place, "pdf", "template"), f"in the template, {spelled(path)} {why}")
        table = table_named(site, here.in_hand or triggering) if step.pdf and not only else None
        field = table.named(step.pdf.save_to) if table and step.pdf and step.pdf.save_to else None
        if table and field and (kind := table.fields[field].kind) != "attachment":
            yield Problem((*place, "pdf", "save_to"), f"{field} is a {kind} field, not an attachment field")


def _probe(site: Site, steps: list[Step], only: str | None) -> Site:
    """The site with each pdf step turned into a log of its template's tokens, for the usual checks."""

    def probing(step: Step) -> Step:
        if loop := step.for_each:
            return Step(id=step.id, for_each=loop.model_copy(update={"steps": [*map(probing, loop.steps)]}))
        tokens = "".join("{{" + dotted(path) + "}}" for path in _paths(site, step, only))
        return Step(id=step.id, log=tokens) if step.pdf else step

    changes = {"steps": [*map(probing, steps)], "workflow": None}
    return replace(site, definition=site.definition.model_copy(update=changes))


def _of_templates(steps: list[Step], found: Iterator[Problem]) -> Iterator[Problem]:
    names = {place: step.pdf.template for place, step, _ in situated(steps) if step.pdf}
    for problem in found:
        if (place := problem.path[:-1]) in names and problem.path[-1] == "log":
            message = f"in the template {names[place]!r}, {problem.message}"
            yield Problem((*place, "pdf", "template"), message)


def _paths(site: Site, step: Step, only: str | None) -> list[Path]:
    wanted = step.pdf and only in (None, step.pdf.template) and site.find("template", step.pdf.template)
    if not isinstance(wanted, PrintTemplate):
        return []
    try:
        return list(dict.fromkeys(layouts.paths_read(layouts.layout(wanted))))
    except layouts.BadLayout:
        # That is said of the template itself.
        return []
