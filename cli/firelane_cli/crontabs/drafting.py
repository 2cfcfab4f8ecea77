"""An automation for each job, and a line for each thing that is left behind."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from firelane_cli.crontabs import commands
from firelane_cli.crontabs.reading import Job, Unreadable, Variable
from firelane_contracts import schedules

_NAME_LENGTH = 50
_VARIABLES = {
    "MAILTO": "output is not mailed. Failures go to your inbox, and to the addresses in alerts.email",
    "TZ": "it sets the zone of the commands alone. CRON_TZ or --timezone sets that of the schedules",
    "RANDOM_DELAY": "give the schedules a start_window instead",
}


@dataclass
class Drafts:
    timezone: str
    """For jobs with no CRON_TZ above them."""
    prefix: str = ""
    automations: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, dict[str, str]] = field(default_factory=dict)
    """By automation: the values of those that it names."""
    lines: dict[str, int] = field(default_factory=dict)
    left: list[tuple[int, str]] = field(default_factory=list)
    assumed_zone: bool = False

    def add(self, entry: Job | Variable | Unreadable) -> None:
        if isinstance(entry, Unreadable):
            self._leave(entry, "this is neither a job (five time fields and a command) nor a variable")
        elif isinstance(entry, Job):
            self._add_job(entry)
        elif entry.name != "CRON_TZ":
            why = _VARIABLES.get(entry.name, "steps have no environment. Use inputs or secrets")
            self._leave(entry, f"the variable {entry.name}: {why}")

    def drop(self, name: str, why: str) -> None:
        del self.automations[name]
        self.secrets.pop(name, None)
        self.left = [one for one in self.left if one[0] != self.lines[name]] + [(self.lines[name], why)]

    def _add_job(self, job: Job) -> None:
        if job.timing.lower() == "@reboot":
            self._leave(job, "@reboot is not a time. Start it with your service manager")
            return
        try:
            zone = schedules.zone(job.variables.get("CRON_TZ") or self.timezone).key
            schedules.cron(job.timing, zone)
        except ValueError as error:
            self._leave(job, f"the whole job. {error}")
            return
        self.assumed_zone |= not job.variables.get("CRON_TZ")
        url = commands.fetched_url(job)
        what = (url and urlsplit(url).hostname) or commands.program(job.command)
        name = self._free_name(job.comment, what)
        overlap = "skip" if commands.avoids_overlap(job.command) else "allow"
        self.lines[name] = job.line
        self.automations[name] = {
            "description": job.comment or f"Ran {what} from a crontab",
            "tags": ["crontab"],
            "trigger": {"schedule": {"cron": job.timing, "timezone": zone, "overlap": overlap}},
            "steps": [self._request(job, name, url) if url else self._reminder(job, name, what)],
        }

    def _request(self, job: Job, name: str, url: str) -> dict[str, Any]:
        if commands.may_hold_a_key(job, url):
            self.secrets[name] = {f"{name}-url": url}
            url = f"{{{{secrets.{name}-url}}}}"
        return {"http": {"url": url, "method": "GET"}}

    def _reminder(self, job: Job, name: str, program: str) -> dict[str, Any]:
        self._leave(job, f"the command ({program}): Firelane runs no shell. Give {name} its steps")
        return {"log": "This schedule does nothing yet. Replace this step with the work of its command."}

    def _free_name(self, *titles: str | None) -> str:
        slugs = map(_slug, filter(None, titles))
        base = self.prefix + next((slug for slug in slugs if 0 < len(slug) <= _NAME_LENGTH), "job")
        name, number = base, 1
        while name in self.automations:
            number += 1
            name = f"{base}-{number}"
        return name

    def _leave(self, entry: Job | Variable | Unreadable, what: str) -> None:
        self.left.append((entry.line, what))


def _slug(title: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", title.casefold()) if not unicodedata.combining(c)
    )
    return re.sub(r"[^a-z0-9]+", "-", letters).strip("-")
