"""The commands, each as a new process. `scale` multiplies the files that they read."""

import json

from bench.calls.props import MAPPING, Props, rows
from tests.asking_rig import investigator
from tests.harness.people import Person

_LISTS = (
    *("list", "runs", "replays", "topics", "audit", "schema", "agents usage", "people me"),
    *(f"{group} list" for group in ("approvals", "dead-letters", "inbox", "failures", "secrets", "tables")),
    *(f"{group} list" for group in ("agents", "connections", "templates", "people", "groups", "tokens")),
    *("settings list", "projects list", "connections actions", "show auto-0000", "why auto-0000"),
    *("export --project team-7", "tables records orders", "tables export orders", "replay --dry-run"),
)


def command(watch, system, scale):
    props = Props(system)

    run = watch.command

    def answer(*arguments, **options):
        return json.loads(run(*arguments, "--json", **options))

    run("--help")
    for line in _LISTS:
        run(*line.split())
    for tour in (_definitions, _runs, _failures, _tables, _people, _statuses):
        tour(run, answer, props, scale)


def keep(watch, system):
    """Those for the data folder of `up`, which this stops for good."""
    deployment = system.deployment
    data, saved = ("--data", deployment.data), deployment.folder / "backup.tar"
    watch.command("backup", saved, *data)
    deployment.stop()
    watch.command("restore", saved, "--data", deployment.folder / "restored")
    watch.command("rotate-key", *data)
    servers = system.rig.servers().settings() | {"FIRELANE_BLOB_URL": str(deployment.folder / "blobs")}
    key = {"FIRELANE_SECRET_KEY": (deployment.data / "secret-key").read_text().strip()}
    watch.command("move", *data, env=servers | key, timeout=900)
    watch.command("migrate", env=servers | key)


def _definitions(run, answer, props, scale):
    name = props.name
    run("secrets", "set", name, input="made up")
    run("apply", props.file("props.json", props.definitions()), "--activate")
    steps = "    trigger: {webhook: {}}\n    steps:\n      - log: 'Order {{webhook.id}}'\n"
    many = "".join(f"  {name}-copy-{one}:\n{steps}" for one in range(50 * scale))
    many = props.file("many.yaml", f"project: {name}\nautomations:\n{many}")
    run("apply", many, "--dry-run", label="firelane apply, 50 in YAML")
    jobs = "".join(
        f"{one % 60} 3 * * * curl {props.system.rig.sink.url}/{one}\n" for one in range(10 * scale)
    )
    run("import", "crontab", props.file("crontab", jobs), "--dry-run")
    run("preview", "0 9 * * 1-5")
    run("draft", props.wish, "--yes")
    for action in ("show", "preview"):
        run("templates", action, name)
    run("connections", "authorize", name)
    run("agents", "show", f"{name}-agent")
    for action in ("off", "on", "rotate-secret", "rotate-url"):
        run("webhook", action, name)
    order = props.file("order.json", {"lines": [{"sku": one} for one in range(10 * scale)]})
    run("webhook", "test-mapping", "--items", props.file("items.json", MAPPING), order)
    for action in ("rotate-address", "close"):
        run("email", action, props.email)
    run("settings", "set", "min_interval=1s")
    run("reseal")


def _runs(run, answer, props, scale):
    name, order = props.name, props.file("order.json", {"lines": list(range(200 * scale))})
    run("send", name, order)
    run("run", name, "--wait")
    run("agents", "run", f"{name}-agent", "Say hello")
    run("emit", "order.placed", order)
    run("backfill", props.schedule, "--since", "1d", "--yes")
    run("rehearse", name)
    run("stop", props.awaiting_approval())
    run("approvals", "show", waiting := props.awaiting_approval())
    run("approvals", "approve", waiting, "0")
    run("approvals", "reject", props.awaiting_approval(), "0")


def _failures(run, answer, props, scale):
    failed, failure, notification = props.failure()
    run("inbox", "read", notification)
    run("failures", "acknowledge", failure)
    run("failures", "abandon", failure)
    run("dead-letters", "show", letter := props.dead_letter())
    run("dead-letters", "redrive", letter, "--yes")
    run("dead-letters", "discard", props.dead_letter(), "--yes")
    with investigator(props.deployment) as person:
        run("investigate", props.failing, "--yes", env={"FIRELANE_TOKEN": person.token})
    run("rerun", failed, "--force")


def _tables(run, answer, props, scale):
    table = f"{props.name}-table"
    run("tables", "import", table, file := props.file("parts.csv", rows(500 * scale)))
    run("tables", "rebuilt", table)
    record = answer("tables", "add", table, "name=Bolt")["id"]
    run("tables", "update", table, record, "--increase", "stock=1")
    run("tables", "attach", table, record, "file", file)
    (attached,) = answer("tables", "show", table, record)["fields"]["file"]
    run("tables", "download", table, record, attached["id"], "--output", "-")
    run("tables", "history", table, record)
    run("tables", "rebuilds", table)
    run("tables", "lock", table, record, "--off")
    run("tables", "delete", table, record, "--yes")


def _people(run, answer, props, scale):
    name, person = props.name, Person(props.deployment).name
    run("people", "add", f"{name}@example.com")
    run("people", "set", person, "--role", "viewer")
    run("people", "link", person, "--data", props.deployment.data)
    run("groups", "set", name, person)
    for action in ("grant", "revoke"):
        run("projects", action, "team-9", name)
    for action in ("share", "unshare"):
        run("projects", action, "team-9")
    run("groups", "delete", name)
    for action in ("reset", "disable", "enable"):
        run("people", action, person)
    for action in ("create", "revoke"):
        run("tokens", action, name)


def _statuses(run, answer, props, scale):
    for action in ("pause", "resume", "deactivate", "activate", "archive", "unarchive", "delete"):
        run(action, props.name)
    run("cancel", props.schedule)
    run("secrets", "delete", props.name)
