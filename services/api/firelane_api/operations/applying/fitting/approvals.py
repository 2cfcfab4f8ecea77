"""What can be wrong with approval steps."""

from collections.abc import Iterable

from firelane_api.operations.applying.fitting.site import Site
from firelane_contracts.problems import Problem


def problems(site: Site) -> Iterable[Problem]:
    """An address that is nobody's is only warned of, since definitions often come before the invitations."""
    for place, step in site.steps():
        for address in step.approval.approvers if step.approval else ():
            if "{{" not in address and address.lower() not in site.snapshot.addresses:
                message = f"nobody can sign in as {address}, so it cannot decide until an admin invites it"
                site.warn(Problem((*place, "approval", "approvers"), message))
    return ()
