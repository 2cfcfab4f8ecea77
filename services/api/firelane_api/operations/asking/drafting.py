"""From a sentence to an automation that a person reviews. Nothing is stored until they save it."""

import asyncio
import time
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints
from typing_extensions import TypedDict

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.errors import Refused
from firelane_api.operations import editing, projects, timetable
from firelane_api.operations.applying import Applied
from firelane_api.operations.asking import contacts, conversing, grammar, surroundings
from firelane_api.operations.asking.contacts import Contact
from firelane_api.operations.editing import Reach, Subject
from firelane_api.operations.forms import Time, parsed
from firelane_contracts import jsontext, schedules, sources
from firelane_contracts.definitions.automation import Automation
from firelane_contracts.model import Model, Name

_NEXT_RUNS = 3
_INSTRUCTIONS = """\
You write one automation for Firelane from a person's request. Answer with one JSON object and nothing else:
{"explanation": "what it does and what you assumed, in a few plain sentences",
 "name": "a-short-name", "definition": Automation}
Refer only to the names that you are given. Make up no address, URL or credential: a credential is always
{{secrets.NAME}}. Mail goes to the person unless they name somebody. A schedule has their time zone unless
they name another. If it cannot be done, or you lack something, leave out name and definition and say in
explanation what is needed.

"""


class Wish(Model):
    request: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
    """What the automation is to do, in your own words."""
    timezone: Annotated[str, AfterValidator(lambda name: schedules.zone(name).key)] = "UTC"
    """The IANA zone that its times are meant in."""
    project: Name | None = None
    """Default: a member's own, or else the default one."""


class Confirmed(Model):
    name: Name
    project: Name | None = None
    definition: dict[str, Any]


class Outline(TypedDict):
    name: str
    project: str
    definition: dict[str, Any]
    yaml: str
    """The same, as a definitions file."""
    trigger: str
    schedule: str | None
    next_runs: list[Time]
    contacts: list[Contact]


class Draft(Outline):
    explanation: str
    """The model's own words. The rest is worked out from the definition."""
    warnings: list[str]


class Declined(Refused):
    status = 422


class _Answer(Model):
    explanation: str = Field("", max_length=5000)
    name: str | None = None
    definition: dict[str, Any] | None = None


async def draft(context: Context, caller: Caller, wish: Wish) -> Draft:
    project = wish.project or caller.project
    await context.store.read(projects.must_be_open_to, caller, project)
    await conversing.admit(context, caller)
    reach = await surroundings.within_reach(context, caller, project)

    async def accept(given: dict[str, Any]) -> Draft:
        answer = parsed(_Answer, given)
        if answer.definition is None:
            raise Declined(f"The model drafted nothing. It says: {answer.explanation or 'nothing'}")
        subject = Subject("automation", answer.name or "", project)
        checked = await editing.check(context, caller, subject, answer.definition)
        outlined = _outlined(subject, answer.definition, reach)
        return {**outlined, "explanation": answer.explanation, "warnings": checked["warnings"]}

    instructions, prompt = await asyncio.to_thread(_briefing, caller, wish, reach)
    return await conversing.converse(context, instructions, prompt, accept)


async def save(context: Context, caller: Caller, confirmed: Confirmed) -> Applied:
    """As a draft. A name that is taken is refused, whatever has it."""
    subject = Subject("automation", confirmed.name, confirmed.project or caller.project)
    return await editing.save(context, caller, subject, confirmed.definition)


async def outline(context: Context, caller: Caller, subject: Subject, definition: Any) -> Outline:
    """What a draft shows of itself, without asking the model again."""
    return _outlined(subject, definition, await surroundings.within_reach(context, caller, subject.project))


def _briefing(caller: Caller, wish: Wish, reach: Reach) -> tuple[str, str]:
    now = datetime.now(schedules.zone(wish.timezone))
    facts = {
        "request": wish.request,
        "person": {"email": caller.email, "timezone": wish.timezone, "now": f"{now:%A %Y-%m-%d %H:%M}"},
        "names": surroundings.described(reach, wish.request),
    }
    return _INSTRUCTIONS + grammar.described(), jsontext.dumps(facts).decode()


def _outlined(subject: Subject, given: Any, reach: Reach) -> Outline:
    automation = parsed(Automation, given)
    schedule, definition = automation.trigger.schedule, automation.written()
    return {
        "name": subject.name,
        "project": subject.project,
        "definition": definition,
        "yaml": sources.write({"project": subject.project, "automations": {subject.name: definition}}),
        "trigger": automation.trigger.kind,
        "schedule": schedule.calendar.describe() if schedule else None,
        "next_runs": timetable.next_times(schedule, time.time(), _NEXT_RUNS) if schedule else [],
        "contacts": contacts.of(automation, surroundings.workflow_of(automation, reach)),
    }
