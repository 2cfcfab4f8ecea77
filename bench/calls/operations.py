"""The API's writes, and the calls and pages that show one thing. `scale` multiplies what is sent."""

from functools import partial

from bench.calls.props import MAPPING, Props, rows
from tests.asking_rig import investigator
from tests.harness import eventually
from tests.harness.people import PASSWORD, Session, admin_session


def operate(watch, system, scale):
    props, admin = Props(system), admin_session(system.deployment)

    def call(method, path, body=None, client=admin, **options):
        return watch.request(client, method, f"/api/v1{path}", json=body, **options)

    def page(path, client=admin):
        watch.request(client, "GET", path)

    for tour in (_definitions, _endpoints, _runs, _failures, _asking, _tables, _people, _statuses):
        tour(call, page, props, scale)


def _definitions(call, page, props, scale):
    name = props.name
    call("PUT", f"/secrets/{name}", {"value": "made up"})
    call("POST", "/apply?activate=true", props.definitions())
    copy = props.definitions()["automations"][props.schedule]
    many = {"project": name, "automations": {f"{name}-copy-{one}": copy for one in range(50 * scale)}}
    call("POST", "/apply", many, label="/apply, 50 new")
    call("POST", "/apply", many, label="/apply, 50 unchanged")
    call("POST", "/apply?prune=true", {"project": name, "automations": {}}, label="/apply, 50 pruned")
    call("POST", "/schedules/preview", {"cron": "0 9 * * 1-5", "timezone": "Europe/Stockholm", "count": 5})
    call("POST", f"/templates/{name}/preview", {})
    call("POST", f"/connections/{name}/authorize")
    call("PATCH", f"/projects/{name}", {"shared": True})
    call("PATCH", "/settings", {"min_interval": "1s"})
    call("POST", "/reseal")
    shown = (f"/agents/{name}-agent", f"/templates/{name}")
    versioned = (f"/agents/{name}-agent", f"/workflows/{name}-steps", f"/automations/{name}")
    documents = ("/openapi.json", "/asyncapi.json", "/schema", "/apps", "/ai/usage", f"/projects/{name}")
    for path in (*shown, *documents, *(f"{one}/versions" for one in versioned)):
        call("GET", path)
    forms = ("/events/new", f"/automations/{name}/send", f"/automations/{props.schedule}/backfill")
    forms += (f"/settings/projects/{name}/export",)
    forms += ("/workflows/new", f"/workflows/{name}-steps/edit", f"/workflows/{name}-steps/run")
    previews = (f"/templates/{name}/preview.{kind}" for kind in ("pdf", "png"))
    for path in (*shown, *forms, *previews, f"/automations/{name}/run", f"/settings/projects/{name}"):
        page(path)


def _endpoints(call, page, props, scale):
    hook = f"/automations/{props.name}"
    for action in ("rotate-secret", "rotate-address", "webhook/off", "webhook/on", "clear-secret"):
        call("POST", f"{hook}/{action}", {})
    sample = {"payload": {"lines": [{"sku": one} for one in range(10 * scale)]}, "items": MAPPING}
    call("POST", f"{hook}/mapping", sample)
    call("POST", "/mappings/preview", sample)
    call("PATCH", "/settings", {"open_email_triggers": True})
    call("POST", f"/automations/{props.email}/open")
    call("POST", f"/automations/{props.email}/close")


def _runs(call, page, props, scale):
    name, payload = props.name, {"lines": [{"sku": one, "name": "Keyboard"} for one in range(30 * scale)]}
    run = call("POST", f"/automations/{name}/send", payload)["run_id"]
    props.deployment.wait_run(run, "succeeded")
    for part in ("/timeline", "/payload"):
        call("GET", f"/runs/{run}{part}")
    call("POST", f"/automations/{name}/run", {"payload": payload})
    call("POST", f"/workflows/{name}-steps/run", {})
    call("POST", f"/agents/{name}-agent/run", {"task": "Say hello"})
    call("POST", "/events", {"name": "order.placed", "data": payload})
    call("POST", f"/automations/{props.schedule}/backfill", {"since": props.since})
    call("POST", f"/automations/{name}/rehearse", {})
    page(f"/automations/{name}/rehearse")
    call("GET", "/topics/fires/events")
    call("POST", f"/runs/{props.awaiting_approval()}/cancel")
    call("GET", f"/runs/{(run := props.awaiting_approval())}/approvals")
    call("POST", f"/runs/{run}/approval", {"step": "0", "decision": "approve"})


def _failures(call, page, props, scale):
    run, failure, notification = props.failure()
    call("POST", f"/notifications/{notification}/read")
    call("POST", "/notifications/read")
    call("POST", f"/failures/{failure}/acknowledge")
    call("POST", f"/failures/{failure}/abandon")
    call("POST", "/replays", {"mode": "rerun", "dry_run": True}, label="/replays, counting all")
    slow = {"mode": "rerun", "automation": "auto-0000", "rate": 1}
    replay = call("POST", "/replays", slow)["id"]
    call("GET", f"/replays/{replay}")
    page(f"/settings/replays/{replay}")
    call("POST", f"/replays/{replay}/cancel")
    for action in ("redrive", "discard"):
        letter = props.dead_letter()
        call("GET", f"/dead-letters/{letter}")
        page(f"/settings/dead-letters/{letter}")
        call("POST", f"/dead-letters/{letter}/{action}")
    # They cannot be read the second time either, and so are there for the next round.
    call("POST", "/dead-letters/redrive")
    with investigator(props.deployment) as person:
        call = partial(call, client=person.session)
        page(f"/automations/{props.failing}/investigate", client=person.session)
        proposal = call("POST", f"/automations/{props.failing}/investigate")["proposal"]["token"]
        call("POST", f"/automations/{props.failing}/repair", {"proposal": proposal})
        page(f"/automations/{props.failing}/investigate/{run}", client=person.session)
        call("POST", f"/runs/{run}/rerun", {"force": True})


def _asking(call, page, props, scale):
    draft = call("POST", "/drafts", {"request": props.wish})
    call("POST", "/drafts/save", {key: draft[key] for key in ("name", "project", "definition")})


def _tables(call, page, props, scale):
    table = f"/tables/{props.name}-table"
    job = call("POST", f"{table}/import", content=rows(500 * scale))["id"]
    eventually(lambda: call("GET", f"{table}/rebuilds/{job}")["status"] == "finished")
    call("POST", f"{table}/rebuilds", {})
    record = f"{table}/records/{call('POST', f'{table}/records', {'fields': {'name': 'Bolt'}})['id']}"
    call("PATCH", record, {"increase": {"stock": 1}})
    upload = f"{record}/attachments?field=file&filename=scan.txt"
    file = call("POST", upload, content=b"scan" * 25_000 * scale)["fields"]["file"][0]["id"]
    shown = (record, f"{record}/attachments/{file}", "/tables/orders/export")
    for path in (*shown, f"{record}/history", f"{table}/rebuilds"):
        call("GET", path)
    for query in ("search=1999", "sort=-total", "filter=total<5"):
        call("GET", f"/tables/orders/records?{query}", label=f"/tables/orders/records?{query}")
    forms = (f"{table}/{part}" for part in ("fields", "records/new", "import", f"rebuilds/{job}"))
    for path in (*shown, *forms, "/tables/_new"):
        page(path)
    call("POST", f"{record}/lock")
    call("POST", f"{record}/unlock")
    call("DELETE", record)


def _people(call, page, props, scale):
    name, email = props.name, f"{props.name}@example.com"
    link = call("POST", "/people", {"email": email, "mail": False})["link"].rpartition("/")[2]
    anyone = props.stranger()
    call("GET", f"/links/{link}", client=anyone)
    page(f"/invitations/{link}")
    call("POST", f"/links/{link}", {"password": PASSWORD}, client=anyone)
    call("POST", "/session", {"email": email, "password": PASSWORD}, client=anyone)
    own = partial(call, client=Session(anyone.url, anyone.api.cookies["firelane_session"]))
    own("GET", "/me")
    own("POST", "/tokens", {"name": name})
    own("GET", "/tokens")
    own("DELETE", f"/tokens/{name}")
    own("PUT", "/me/password", {"current": PASSWORD, "password": f"{PASSWORD} staple"})
    own("DELETE", "/session")
    call("PUT", f"/groups/{name}", {"members": [email]})
    for path in (f"/settings/groups/{name}", f"/settings/people/{email}", "/sign-in"):
        page(path)
    call("DELETE", f"/groups/{name}")
    call("POST", f"/people/{email}/reset")
    call("PATCH", f"/people/{email}", {"disabled": True})


def _statuses(call, page, props, scale):
    name = props.name
    for action in ("pause", "resume"):
        call("POST", f"/tags/{name}/{action}")
    for action in ("pause", "resume", "deactivate", "activate", "archive", "restore"):
        call("POST", f"/automations/{name}/{action}")
    call("POST", f"/automations/{props.schedule}/cancel")
    call("DELETE", f"/automations/{name}")
    call("DELETE", f"/secrets/{name}")
