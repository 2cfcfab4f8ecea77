"""What can be wrong with connections and connector steps."""

from collections.abc import Iterator

from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts.problems import Problem


def problems(site: Site) -> Iterator[Problem]:
    yield from ()
