"""The commands against a real server. They know only the API, so the embedded one stands for both."""

import json
import signal
import subprocess
import sys

import pytest

from tests.cli_calls import Shell, curl_in, fresh, out, parsed, paste, refusal, shell_for
from tests.harness import Deployment, eventually
from tests.harness.client import ok
from tests.servers import free_port

LOG = [{"log": "Hello {{webhook.name}}"}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("firelane")) as deployment:
        ok(deployment.api.patch("/settings", json={"run_now_per_minute": 100}))
        yield deployment


@pytest.fixture
def shell(server, tmp_path):
    return shell_for(server, tmp_path)


def hook(name, text="one", project="default"):
    return (
        f"project: {project}\nautomations:\n  {name}:\n    trigger:\n      webhook: {{}}\n"
        f"    steps:\n      - log: {text}\n"
    )


def write(shell, **files):
    for name, text in files.items():
        (shell.folder / f"{name}.yaml").write_text(text)
    return [f"{name}.yaml" for name in files]


def test_apply_shows_a_secret_once_and_then_what_changes(server, shell):
    name = fresh()
    first = out(shell.cli("apply", "-", "--activate", input=hook(name)))
    assert "whsec_" in first and server.automation(name)["webhook_url"] in first

    rehearsed = out(shell.cli("apply", "-", "--dry-run", input=hook(name, "t\xa0wo")))
    assert '- steps.0.log: "one"' in rehearsed and r'+ steps.0.log: "t\xa0wo"' in rehearsed
    assert "whsec_" not in rehearsed
    assert (server.automation(name)["version"], server.automation(name)["status"]) == (1, "active")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (hook("x").replace("steps", "stesp"), 'b.yaml:6: automations.x.stesp: unknown key "stesp"; did you'),
        (hook("x", '"{{secrets.absent}} {{nowhere.y}}"'), "b.yaml:7: automations.x.steps.0.log"),
        (hook("good"), "b.yaml:3: automations.good is also defined at a.yaml:3"),
        ("automations:\n\tx: 1\n", "b.yaml:2: YAML does not allow a tab"),
        ("automations: []\n", "b.yaml:1: automations: must be a mapping"),
        ("- x\n", "b.yaml:1: the file must be a mapping"),
        ("", "b.yaml:1: the file is empty"),
    ],
)
def test_a_fault_names_its_file_and_line_and_nothing_is_applied(server, shell, text, expected):
    files = write(shell, a=hook("good"), b=text)
    assert refusal(shell.cli("apply", *files)).startswith(expected)
    assert server.api.get("/automations/good").status_code == 404


def test_files_applied_together_do_not_prune_each_other(server, shell):
    project, a, b, c = (fresh() for _ in range(4))
    files = write(shell, **{name: hook(name, project=project) for name in (a, b, c)})
    out(shell.cli("apply", *files))
    changes = parsed(shell.cli("apply", *files[:2], "--prune", "--json"))["changes"]
    assert {one["name"]: one["action"] for one in changes} == {a: "unchanged", b: "unchanged", c: "trashed"}


def test_a_secret_is_still_shown_when_a_later_project_is_refused(shell):
    files = write(shell, a=hook(fresh(), project=fresh()), b="automatons: {}\n")
    result = shell.cli("apply", *files)
    assert refusal(result).startswith("b.yaml:1:") and "whsec_" in result.stdout


def test_an_export_applies_as_unchanged(server, shell):
    project = fresh()
    out(shell.cli("apply", "-", input=hook(fresh(), '"é 日本 1.10 \\e"', project)))
    exported = out(shell.cli("export", "--project", project))
    assert out(shell.cli("apply", "-", "--prune", input=exported)) == "Applied: 1 unchanged.\n"


def test_each_status_command_makes_its_move(server, shell):
    name = server.add(LOG, activate=False, tags=[tag := fresh()])
    for command, status in [
        (["activate", name], "active"),
        (["pause", "--tag", tag], "paused"),
        (["resume", name], "active"),
        (["deactivate", name], "draft"),
        (["cancel", name], "cancelled"),
        (["archive", name], "archived"),
        (["unarchive", name], "draft"),
        (["delete", name], "trashed"),
        (["unarchive", name], "paused"),
    ]:
        out(shell.cli(*command))
        assert server.automation(name)["status"] == status


def test_run_waits_and_fails_with_the_run(server, shell, sink):
    name = server.add([{"log": "First"}, {"id": "call", "http": {"url": sink.target(status=400).url}}])
    result = shell.cli("run", name, "--wait")
    assert result.returncode == 1
    assert "First" in result.stdout and "http (call): failed" in result.stdout and "400" in result.stdout


def test_a_workflow_runs_with_typed_inputs(server, shell, sink):
    name, target = fresh(), sink.target()
    step = {"http": {"url": target.url, "json": {key: f"{{{{inputs.{key}}}}}" for key in "abc"}}}
    server.apply({"workflows": {name: {"steps": [step]}}})
    out(shell.cli("run", name, "--wait", "--input", "a=5", "--input", "b=007", "--input", "c=x=y"))
    assert target.requests[0].json == {"a": 5, "b": "007", "c": "x=y"}


def test_what_was_sent_comes_back_byte_for_byte(server, shell):
    body = b'{"name":  "Ada", "n": 1.10}\r\n'
    run = parsed(shell.cli("send", server.add(LOG), "-", "--wait", "--json", input=body, text=False))
    assert run["steps"][0]["log"] == ["Hello Ada"]
    assert out(shell.cli("runs", run["id"], "--payload", input=b"", text=False)) == body


def test_a_senders_text_cannot_drive_the_terminal(server, shell):
    id = server.wait_run(server.fire(server.add(LOG), {"name": "\x1b[2J\x9b\u202e\rx"}))["id"]
    for extra in ([], ["--payload"], ["--json"]):
        shown = shell.on_terminal("runs", id, *extra)
        assert "[2J" in shown and not set(shown) & set("\x1b\x9b\u202e")


def test_a_table_fits_the_terminal_and_is_whole_in_a_pipe(server, shell):
    name = server.add(LOG, tags=["a" * 40, "b" * 40])
    lines = shell.on_terminal("list", "--search", name, columns=50).splitlines()
    assert lines[1].startswith(name) and max(map(len, lines)) <= 50
    assert lines[0].index("STATUS") == lines[1].index("active")
    assert "b" * 40 in out(shell.cli("list", "--search", name))


def test_follow_shows_an_old_run_that_ends_later_and_ends_quietly_on_ctrl_c(server, shell):
    name = server.add([{"wait": "1h"}])
    old, newer = (server.wait_run(server.fire(name), "waiting")["id"] for _ in range(2))
    # A day back, and so far outside what is asked for as recent.
    server.sql("UPDATE runs SET seq = seq - :day WHERE id = :id", day=86_400_000_000 << 11, id=old)
    out(shell.cli("stop", newer))
    with shell.running("runs", "-f", "-a", name, "--status", "cancelled", "--json") as follower:

        def shown():
            return [json.loads(line)["id"] for line in follower.stdout.read_text().splitlines()]

        eventually(lambda: shown() == [newer])
        ok(server.api.post(f"/runs/{old}/cancel"))
        eventually(lambda: shown() == [newer, old])
        follower.send_signal(signal.SIGINT)
        assert (follower.wait(20), follower.stderr.read_text()) == (130, "")


def test_follow_outlasts_a_restart(server, shell):
    name = server.add(LOG)
    with shell.running("runs", "--follow", "--automation", name) as follower:
        eventually(lambda: "STATUS" in follower.stdout.read_text())
        server.stop()
        eventually(lambda: "Trying again" in follower.stderr.read_text())
        server.start()
        ending = [server.fire(name), name, "succeeded"]
        eventually(lambda: follower.stdout.read_text().splitlines()[-1].split()[:3] == ending)


def test_a_closed_pipe_is_no_error_to_report(shell):
    with shell.start("schema", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_secret_comes_from_stdin_or_an_unechoed_prompt_and_never_an_argument(server, shell, sink):
    piped, typed, target = fresh(), fresh(), sink.target()
    assert "hunter2" not in refusal(shell.cli("secrets", "set", piped, "hunter2"))
    out(shell.cli("secrets", "set", piped, input="\ufeffpiped value\r\n"))
    assert "hunter2" not in shell.on_terminal("secrets", "set", typed, answer=("Value of", "hunter2"))
    headers = {"a": f"{{{{secrets.{piped}}}}}", "b": f"{{{{secrets.{typed}}}}}"}
    server.fire(server.add([{"http": {"url": target.url, "headers": headers}}]))
    assert [target.wait()[0].headers[key] for key in "ab"] == ["piped value", "hunter2"]

    out(shell.cli("secrets", "delete", typed))
    names = [one["name"] for one in parsed(shell.cli("secrets", "--json"))]
    assert piped in names and typed not in names


def test_backfill_counts_and_asks_first(server, shell):
    name = server.add([{"log": "x"}], {"schedule": {"cron": "0 0 1 1 *", "overlap": "allow"}})
    command = ("backfill", name, "--since", "2020-01-01", "--until", "2022-06-01T00:00:00Z")
    assert "3 to run" in refusal(shell.cli(*command))
    assert "Started" not in shell.on_terminal(*command, answer=("[y/N]", "n"))
    assert "Started 3 runs" in out(shell.cli(*command, "--yes"))
    assert len(server.wait_runs(name, 3)) == 3
    assert len(parsed(shell.cli("runs", "-a", name, "--since", "2h ago", "--json"))) == 3
    assert parsed(shell.cli("runs", "-a", name, "--until", "2h", "--json")) == []
    assert "is not a time" in refusal(shell.cli("runs", "--since", "01/02/2027"))


def test_emit_starts_the_listeners(server, shell):
    event = fresh()
    server.add([{"log": "{{event.data.n}}"}], {"event": {"name": event}})
    (id,) = parsed(shell.cli("emit", event, "--data", "n=7", "--json"))["run_ids"]
    assert server.wait_run(id)["steps"][0]["log"] == ["7"]


def test_preview_shows_local_times(shell):
    shown = out(
        shell.cli("preview", "30 2 * * *", "-z", "america/new_york", "--after", "2027-03-14", "-n", 1)
    )
    assert shown.splitlines()[1:] == ["Sun 2027-03-14 03:00 EDT  2027-03-14T07:00:00Z"]


def test_a_webhook_is_rotated_and_switched(server, shell):
    name = server.add(LOG)
    before = server.webhook_urls[name]
    assert "for email triggers" in refusal(shell.cli("email", "rotate-address", name))
    assert server.automation(name)["webhook_url"] == before
    assert (
        out(shell.cli("webhook", "rotate-url", name)).strip()
        == server.automation(name)["webhook_url"]
        != before
    )
    curl = curl_in(out(shell.cli("webhook", "rotate-secret", name)))
    out(shell.cli("webhook", "off", name))
    assert not paste(curl).get("success")
    out(shell.cli("webhook", "on", name))
    assert paste(curl)["success"]


def test_a_mapping_is_tried_saved_or_not(server, shell):
    name = server.add(LOG, {"webhook": {"items": {"path": "rows"}}})
    sample = '{"rows": [{"a": 1}], "other": [{"b": 1}, {"b": 2}]}'
    assert out(shell.cli("webhook", "test-mapping", name, "-", input=sample)) == '1 item.\n{"a":1}\n'
    (shell.folder / "items.json").write_text('{"path": "other"}')
    assert (
        out(shell.cli("webhook", "test-mapping", "-", "--items", "items.json", input=sample))[:7] == "2 items"
    )


def test_an_email_address_is_rotated(server, shell):
    name = server.add([{"log": "x"}], {"email": {"allow": ["example.com"]}})
    before = server.automation(name)["email_address"]
    address = out(shell.cli("email", "rotate-address", name)).strip()
    assert address != before and address in out(shell.cli("show", name))
    assert parsed(shell.cli("email", "close", name, "--json"))["open"] is False


def test_settings_and_projects_change_and_are_audited(server, shell):
    shown = out(shell.cli("settings", "set", "history_days=45", 'alerts.mute.email=["run_failed"]'))
    assert shown.split() == ["history_days", "45", "alerts.mute.email", '["run_failed"]']
    assert "history_days" in refusal(shell.cli("settings", "set", "history_dys=1"))
    server.apply({"project": (project := fresh()), "workflows": {fresh(): {"steps": [{"log": "x"}]}}})
    out(shell.cli("projects", "share", project))
    assert [project, "shared"] in [line.split()[:2] for line in out(shell.cli("projects")).splitlines()]
    assert f"project {project}" in out(shell.cli("audit", "--action", "share"))


def test_a_failure_is_read_and_acknowledged(server, shell, sink):
    name = server.add([{"http": {"url": sink.target(status=400).url}}])
    server.fire(name)
    (failure,) = eventually(lambda: parsed(shell.cli("failures", "-a", name, "--json")))
    out(shell.cli("failures", "acknowledge", failure["id"]))
    assert failure["id"] in out(shell.cli("failures", "--status", "acknowledged"))
    id = out(shell.cli("inbox", "--unread", "-a", name)).splitlines()[1].split()[0]
    told = out(shell.cli("inbox", "read", id))
    assert "400" in told and told.count("/runs/") == 1
    assert parsed(shell.cli("inbox", "--unread", "-a", name, "--json")) == []


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"FIRELANE_TOKEN": "wrong-token"}, "Set FIRELANE_TOKEN"),
        ({"FIRELANE_TOKEN": "wrong-token\nx"}, "FIRELANE_TOKEN holds a character"),
        ({"FIRELANE_URL": "127.0.0.1:1"}, "FIRELANE_URL must look like"),
    ],
)
def test_a_wrong_variable_is_named(shell, env, expected):
    message = refusal(shell.cli("list", env=env))
    assert expected in message and "wrong-token" not in message


def test_no_server_is_explained(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    message = refusal(Shell(tmp_path, FIRELANE_URL=url).cli("list"))
    assert f"No Firelane answers at {url}" in message and "firelane up" in message


@pytest.mark.parametrize("command", ["--help", "list"])
def test_everyday_commands_import_nothing_heavy(shell, command):
    shell.command = [sys.executable, "-v", "-m", "firelane_cli"]
    result = shell.cli(command)
    imported = {line.split("'")[1] for line in result.stderr.splitlines() if line.startswith("import '")}
    assert result.returncode == 0 and "click" in imported
    assert not imported & {"pydantic", "sqlalchemy", "httpx", "aiohttp", "asyncio", "ruamel.yaml"}
