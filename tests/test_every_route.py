"""Every route and MCP tool, for every role and for no one. A new one is walked without being listed here."""

from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest

from firelane_api.service import Api
from tests.api_calls import LOG, get
from tests.harness import eventually
from tests.harness.client import ok
from tests.harness.people import Person, admin_session
from tests.private_project import LISTED, furnished, made_up, state
from tests.route_walk import API, every_route, every_tool, walk

FOR_ANYONE = {
    *(
        f"GET {API}/{path}"
        for path in ("openapi.json", "schema", "links/{token}", "oidc/start", "oidc/callback")
    ),
    *(f"POST {API}/{path}" for path in ("session", "links/{token}")),
    *(
        f"{method} /{path}"
        for method in ("GET", "POST")
        for path in ("sign-in", "setup/{token}", "invitations/{token}")
    ),
}
LEAVING = (f"DELETE {API}/session", "POST /sign-out")
CLAIMING = (
    f"PUT {API}/secrets/{{name}}",
    "POST /settings/secrets/{name}",
    "POST /automations/{name}/rehearse",
)
# These change nothing, or only what is the caller's own.
FOR_READERS = ("/preview", "/mapping", "/read", "/tokens", "/password", "/tags/", "/new", "/ask")
FOR_READERS += ("/rehearse", "/connections/callback")
ONLY_FOR_ADMINS = ("/replays", "/dead-letters", "/topics", "/settings/people", "/settings/groups")
ONLY_FOR_ADMINS += ("/settings/notifications", "/settings/health", "/status")
CHANGED_BY_ADMINS = ("/people", "/groups", "/projects", "/automations/{name}/open")
ONLY_IF_GRANTED = ("/investigate", "/repair")

# The guards are the same code on either database. Only the queries of lists differ.
embedded = pytest.mark.parametrize("servers", ["embedded"], indirect=True)


def under(route, parts):
    return any(part in route.path for part in parts)


def client_of(firelane, headers=None):
    return httpx.Client(base_url=firelane.url, headers=headers, timeout=60, trust_env=False)


def none(answers):
    found = list(answers)
    assert not found, "\n".join(map(repr, found))


@pytest.fixture(scope="module")
def guarded():
    return [route for route in every_route() if str(route) not in FOR_ANYONE]


@pytest.fixture(scope="module")
def routes(guarded):
    return [route for route in guarded if str(route) not in LEAVING]


@pytest.fixture(scope="module")
def people(shared_deployment):
    roles = {"owner": "member", "member": "member", "viewer": "viewer"}
    return SimpleNamespace(**{who: Person(shared_deployment, role) for who, role in roles.items()})


@embedded
def test_no_one_gets_past_any_route_but_the_ways_in(firelane, guarded):
    assert set(Api.routes.func(Mock())) == {"/api/", "/mcp", "/"}, "A new mount has to be walked too"
    assert len(guarded) > 200
    with client_of(firelane) as no_one:
        answers = walk(no_one, guarded, made_up())
        assert {no_one.request(method, "/mcp").status_code for method in ("GET", "POST", "DELETE")} == {401}
    none(one for one in answers if one.status != 401 and not one.text.startswith("/sign-in"))
    assert admin_session(firelane).pages.post("/mcp").status_code == 401


def test_a_private_project_shows_through_no_route_event_replay_or_alert(
    firelane, people, routes, sink, mail_sink
):
    names, member = made_up(), people.member
    listener = member.add(LOG, {"event": {"name": names["event"]}})
    names = furnished(people.owner, sink, names)
    ok(firelane.api.post("/replays", json={"mode": "rerun", "automation": names["automation"]}))
    firelane.wait_runs(names["automation"], 2)
    eventually(
        lambda: get(firelane, "/failures", automation=names["automation"])["items"][0]["failures"] == 2
    )
    before = state(firelane, names)

    if firelane.embedded:
        answers = walk(member.session.pages, routes, names, filtered=True)
        answers += walk(people.viewer.session.pages, routes, names)
        none(told_from_what_does_not_exist(member, answers, made_up() | {"owner": names["owner"]}))
        with client_of(firelane, member.api.headers) as assistant:
            answers += walk(assistant, list(every_tool()), names)
    else:
        reading = [route for route in routes if route.method == "GET"]
        answers = walk(member.session.pages, reading, names, filtered=True)

    hidden = [names[kind] for kind in (*LISTED, "content", "hook", "run", "waiting")]
    none(one for one in answers if any(text in one.text and text not in one.asked for text in hidden))
    none(one for one in answers if one.status >= 500)
    none(one for one in answers if under(one.route, ONLY_FOR_ADMINS) and one.status != 403)
    assert state(firelane, names) == before
    assert not firelane.runs(listener)
    assert not mail_sink.to(member.email) + mail_sink.to(people.viewer.email)


def told_from_what_does_not_exist(outsider, answers, absent):
    """Names are unique, so only claiming one may tell that it is taken."""
    first = {one.route: one.status for one in reversed(answers) if "{" in one.route.path}
    twins = walk(outsider.session.pages, [route for route in first if str(route) not in CLAIMING], absent)
    return [one for one in twins if one.status != first[one.route]]


@embedded
def test_readers_change_nothing_and_the_owner_and_an_admin_reach_all(firelane, people, routes, sink):
    names = furnished(people.owner, sink, made_up())
    readers = people.member, people.viewer
    ok(firelane.api.patch(f"/projects/{names['project']}", json={"readers": [one.name for one in readers]}))
    reading = [route for route in routes if route.method == "GET"]
    changing = [route for route in routes if route.method != "GET"]
    before = state(firelane, names)

    for reader in readers:
        answers = walk(reader.session.pages, routes if reader is people.viewer else changing, names)
        none(one for one in answers if names["hook"] in one.text or one.status >= 500)
        changes = [one for one in answers if one.route.method != "GET" and not under(one.route, FOR_READERS)]
        # A 422 means that a new route needs a body or a field in route_walk.py, to get as far as its guard.
        none(one for one in changes if one.status not in (403, 404))
    assert state(firelane, names) == before

    admin, owner = admin_session(firelane).pages, people.owner.session.pages
    about_it = [route for route in reading if "{" in route.path and not under(route, ONLY_FOR_ADMINS)]
    lists = [route for route in reading if "{" not in route.path]
    answers = walk(admin, reading, names) + walk(owner, about_it, names)
    # The lists do hold all that the walk of outsiders looks for.
    listed = "".join(one.text for one in walk(owner, lists, names))
    assert [
        kind for kind in (*LISTED, "content", "hook", "run", "waiting") if names[kind] not in listed
    ] == []

    own = [route for route in changing if "{" in route.path]
    own = [route for route in own if not under(route, (*ONLY_FOR_ADMINS, *CHANGED_BY_ADMINS))]
    for client in (owner, admin):
        answers += walk(client, [route for route in own if route.method != "DELETE"], names)
    answers += walk(owner, [route for route in own if route.method == "DELETE"], names)
    none(one for one in answers if one.status >= 500)
    none(one for one in answers if (one.status in (401, 403)) != under(one.route, ONLY_IF_GRANTED))
