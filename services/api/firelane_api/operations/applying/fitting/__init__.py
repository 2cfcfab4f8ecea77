"""Whether a definition fits what it refers to, and this deployment."""

from collections.abc import Iterator

from firelane_api.operations.applying.fitting import agents, approvals, connectors, printing, records
from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts.problems import Problem

__all__ = ["Site", "problems"]


def problems(site: Site) -> Iterator[Problem]:
    for subject in (records, approvals, agents, connectors, printing):
        yield from subject.problems(site)
