"""What the tests of drafts and investigations share."""

import contextlib
import json

from tests.harness.client import ok
from tests.harness.people import Person, admin_session


def says(explanation="Here it is.", **parts):
    return json.dumps({"explanation": explanation, **parts})


def editing(kind, old, new, **parts):
    """A reply that sends back the definition which the model was shown, with one text replaced."""

    def reply(asked):
        shown = json.dumps(json.loads(asked.prompt)[kind])
        assert old in shown, shown
        return says(**{kind: json.loads(shown.replace(old, new))}, **parts)

    return reply


@contextlib.contextmanager
def investigator(firelane):
    with Person(firelane, "admin") as person:
        ok(admin_session(firelane).api.patch(f"/people/{person.name}", json={"may_investigate": True}))
        # A session is looked up afresh, where a replica remembers a token for a second.
        assert ok(person.session.api.get("/me"))["may_investigate"]
        yield person
