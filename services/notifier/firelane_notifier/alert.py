"""What people are told, apart from how it reaches them."""

from typing import NamedTuple, Self, get_args

from firelane_contracts.alerts import AlertKind, Channel
from firelane_contracts.events import Part


class Link(NamedTuple):
    label: str
    url: str
    command: str | None = None

    def __str__(self) -> str:
        where = f"{self.url} ({self.command})" if self.command else self.url
        return f"{self.label}: {where}"


class Alert(Part):
    id: str
    """Derived from its cause, so that deciding twice gives one alert."""
    kind: AlertKind
    at: float
    title: str
    """Holds nothing of a project but the name."""
    detail: str
    next_due: str | None = None
    definition: str | None = None
    automation: str | None = None
    workflow: str | None = None
    agent: str | None = None
    project: str | None = None
    private: bool = False
    run: str | None = None
    incident: str | None = None
    person: str | None = None
    """The id of the user whom it concerns most: the creator, or who started the run."""
    for_admins: bool = True
    address: str | None = None
    """In place of `person`, for somebody who has no account."""
    path: str | None = None
    """The one page that a message for certain people links to."""
    channels: list[Channel] = list(get_args(Channel))
    """Those that may carry it, besides the inbox."""

    @property
    def personal(self) -> bool:
        """Its mail goes to `person` or `address` and nobody else, however many they have had today."""
        return self.path is not None

    def routed(self) -> Self:
        """As those may see it whom an admin routed it to, who need not be in its project."""
        return self.model_copy(update={"detail": "", "next_due": None}) if self.private else self

    def links(self, base: str) -> list[Link]:
        """The most specific first."""
        links = []
        if self.path is not None:
            return [Link("Open", base + self.path)]
        if self.run:
            links.append(Link("Run", f"{base}/runs/{self.run}", f"firelane runs {self.run}"))
        if name := self.automation:
            links.append(Link("History", f"{base}/automations/{name}", f"firelane why {name}"))
        if self.kind == "dead_letters":
            links.append(Link("List them", f"{base}/settings/dead-letters", "firelane dead-letters"))
        return links

    def link(self, public_url: str) -> str | None:
        return next((link.url for link in self.links(public_url)), None)

    def text(self, public_url: str, *notes: str) -> str:
        links = "\n".join(map(str, self.links(public_url)))
        return "\n\n".join(filter(None, (self.detail, self.next_due, links, *notes)))
