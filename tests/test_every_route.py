"""Every route, for every role and for no one. A new route is walked without being listed here."""

import httpx
import pytest

from tests.api_calls import MANUAL, get
from tests.harness.client import ok
from tests.harness.people import PASSWORD, Person, admin_session
from tests.route_walk import API, every_route, furnished, made_up

ROUTES = list(every_route())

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
# These change nothing, or only what is the caller's own.
FOR_VIEWERS = ("/preview", "/mapping", "/read", "/tokens", "/tokens/{name}", "/me/password", "/rehearse")
LEAVING = (f"DELETE {API}/session", "POST /sign-out")
ONLY_FOR_ADMINS = ("/people", "/groups", "/projects", "/replays", "/dead-letters", "/topics", "/open")
ONLY_IF_GRANTED = ("/investigate", "/repair")
SEEN = ("project", "automation", "workflow", "agent", "table", "secret", "connection", "tag", "run")

# The guards are the same code on either database. Only the queries of lists differ.
embedded = pytest.mark.parametrize("servers", ["embedded"], indirect=True)


def bodies(names):
    """By the end of a path: what gets a call past validation, and so as far as its guard."""
    return {
        "/apply": {"project": names["project"], "automations": {names["automation"]: MANUAL}},
        "/secrets/{name}": {"value": "taken over", "project": names["project"]},
        "/events": {"name": names["event"], "project": names["project"]},
        "/mapping": {"payload": {}},
        "/drafts": {"request": "Say hello", "project": names["project"]},
        "/drafts/save": {"name": "gatecrasher", "project": names["project"], "definition": MANUAL},
        "/repair": {"proposal": "made up"},
        "/backfill": {"since": "2020-01-01T00:00:00Z"},
        "/replays": {"mode": "rerun", "automation": names["automation"]},
        "/approval": {"step": "0", "decision": "approve"},
        "/records": {"fields": {"name": "new"}},
        "/records/{id}": {"fields": {"name": "changed"}},
        "/callback": {"state": "made up", "code": "made up"},
        "/people": {"email": "gatecrasher@example.com"},
        "/password": {"current": "wrong", "password": PASSWORD},
    }


def calls(client, route, names):
    """Each URL with its answer."""
    body = next((body for end, body in bodies(names).items() if route.path.endswith(end)), {})
    sent = {} if route.method == "GET" else {"json": body} if route.in_api else {"data": {"confirm": "yes"}}
    if route.in_api and route.path.endswith("/attachments"):
        sent |= {"params": {"field": "name", "filename": "a.txt"}}
    return [(url, client.request(route.method, url, **sent)) for url in route.urls(names)]


def state(firelane, names):
    """All that a call which got through would have changed."""
    project = {"project": names["project"]}
    paths = ["/export", "/automations", "/secrets", f"/projects/{names['project']}"]
    paths += [f"/tables/{names['table']}/records", f"/runs/{names['run']}"]
    own = {"automation": names["automation"]}
    history = get(firelane, "/audit", name=names["automation"])
    return (
        [get(firelane, path, **project) for path in paths],
        firelane.runs(**own),
        get(firelane, "/failures", **own),
        history,
    )


@pytest.fixture
def owner(firelane):
    return Person(firelane)


@embedded
def test_no_one_gets_past_any_route_but_the_ways_in(firelane):
    names, wrong = made_up(), []
    assert len(ROUTES) > 120
    with httpx.Client(base_url=firelane.url, trust_env=False) as no_one:
        for route in (route for route in ROUTES if str(route) not in FOR_ANYONE):
            _, answer = calls(no_one, route, names)[0]
            if answer.status_code != 401 and not answer.headers.get("location", "").startswith("/sign-in"):
                wrong.append((str(route), answer.status_code))
    assert not wrong, "\n".join(map(str, wrong))


def test_a_private_project_shows_through_no_route_and_no_route_changes_it(firelane, owner, sink):
    names, wrong = furnished(owner, sink), []
    absent = made_up() | {"owner": owner.name, "failure": "9" * 15, "notification": "9" * 15}
    before = state(firelane, names)
    for outsider in (Person(firelane), Person(firelane, "viewer")):
        for route in (route for route in ROUTES if str(route) not in (*FOR_ANYONE, *LEAVING)):
            client = outsider.session.pages
            # Names are unique, so claiming one tells that it is taken.
            claims = route.path.endswith(("/apply", "/secrets/{name}")) and route.method != "DELETE"
            twins = (
                calls(client, route, absent)
                if "{" in route.path and not claims and outsider.role == "member"
                else []
            )
            for number, (url, answer) in enumerate(calls(client, route, names)):
                asked = url + answer.request.content.decode()
                hidden = [names["hook"], f"{names['mark']}-content", *(names[kind] for kind in SEEN)]
                leaks = [text for text in hidden if text in answer.text and text not in asked]
                differs = twins and answer.status_code != twins[number][1].status_code
                if leaks or differs or answer.status_code >= 500:
                    wrong.append((outsider.role, route.method, url, answer.status_code, leaks))
        for document in ("/openapi.json", "/schema", "/asyncapi.json"):
            assert names["mark"] not in outsider.api.get(document).text
    assert not wrong, "\n".join(map(str, wrong))
    assert state(firelane, names) == before


@embedded
def test_those_who_only_read_a_project_change_nothing_and_see_no_url(firelane, owner, sink):
    names, wrong = furnished(owner, sink), []
    readers = Person(firelane), Person(firelane, "viewer")
    ok(firelane.api.patch(f"/projects/{names['project']}", json={"readers": [one.name for one in readers]}))
    before = state(firelane, names)
    for reader in readers:
        for route in (route for route in ROUTES if str(route) not in (*FOR_ANYONE, *LEAVING)):
            harmless = route.method == "GET" or route.path.endswith(FOR_VIEWERS) or "/tags/" in route.path
            for url, answer in calls(reader.session.pages, route, names):
                # A 422 here means that `bodies` needs a line for a new route.
                let_in = route.in_api and not harmless and answer.status_code not in (403, 404)
                if let_in or names["hook"] in answer.text or answer.status_code >= 500:
                    wrong.append((reader.role, route.method, url, answer.status_code, answer.text[:120]))
    assert not wrong, "\n".join(map(str, wrong))
    assert state(firelane, names) == before


@embedded
@pytest.mark.parametrize("role", ["member", "admin"])
def test_its_owner_and_an_admin_reach_all_of_a_private_project(firelane, owner, sink, role):
    names, wrong, seen = furnished(owner, sink), [], ""
    client = (owner.session if role == "member" else admin_session(firelane)).pages
    about_it = [route for route in ROUTES if route.method == "GET" or "{" in route.path]
    for route in sorted(about_it, key=lambda route: (route.method != "GET", route.method == "DELETE")):
        for_admins = any(part in route.path for part in ONLY_FOR_ADMINS)
        if str(route) in FOR_ANYONE or (for_admins and route.method != "GET"):
            continue
        url, answer = calls(client, route, names)[0]
        if any(part in route.path for part in ONLY_IF_GRANTED):
            assert answer.status_code == 403, route
            continue
        seen += answer.text if answer.is_success and "{" not in route.path else ""
        must_pass = role == "admin" or ("{" in route.path and not for_admins)
        if answer.status_code >= 500 or (must_pass and answer.status_code in (401, 403)):
            wrong.append((route.method, url, answer.status_code, answer.text[:120]))
    assert not wrong, "\n".join(map(str, wrong))
    # The lists do hold all that the outsiders' walk looks for.
    assert role == "admin" or [kind for kind in SEEN if names[kind] not in seen] == []
