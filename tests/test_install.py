"""Firelane as a newcomer gets it: installed outside the checkout, and started with the example."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cli_calls import Shell, curl_in, out, parsed, paste
from tests.harness.client import Client

ROOT = Path(__file__).parent.parent
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--quiet")
TOKEN = "token-of-the-installed-firelane-under-test"


def run(*command, cwd):
    return out(subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=170))


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, ROOT, cwd=folder)
    return next(folder.glob("firelane-*.whl"))


def git_url(folder):
    """A repository of the files as they are now, less those that git is told to ignore."""
    repository = folder / "firelane.git"
    run("git", "init", "--bare", repository, cwd=folder)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}")
    run(*git, "add", ".", cwd=ROOT)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    home = folder / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin/python"
    # A folder named in a .pth file has its own .pth files ignored, and with them the editable checkout.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", *OFFLINE, "--ignore-installed", request.param(folder), cwd=folder)
    assert str(ROOT / "cli") not in run(python, "-c", "import sys; print(sys.path)", cwd=folder)

    shutil.copytree(ROOT / "examples", folder / "examples")
    shell = Shell(folder, [home / "bin/firelane"])
    env = {"FIRELANE_EGRESS_ALLOW": "127.0.0.1", "FIRELANE_ADMIN_TOKEN": TOKEN}
    with shell.up("examples/hello.yaml", env=env) as up:
        yield shell, up


def test_the_printed_curl_starts_a_run_that_succeeds(installed):
    shell, up = installed
    id = paste(curl_in(up.stdout.read_text()))["executionId"]
    out(shell.cli("runs", id, "--follow"))
    (line,) = [line for line in out(shell.cli("runs")).splitlines() if line.startswith(id)]
    assert line.split()[2] == "succeeded"


def test_every_github_payload_reaches_the_sink_intact(corpus, installed, sink):
    shell, up = installed
    target = sink.target()
    step = {"http": {"url": target.url + "/{{request.headers.x-number}}", "json": "{{request.json}}"}}
    file = json.dumps({"automations": {"forward": {"trigger": {"webhook": {}}, "steps": [step]}}})
    (change,) = parsed(shell.cli("apply", "-", "--activate", "--json", input=file))["changes"]
    sender = Client(up.url, TOKEN)
    sender.webhook_urls["forward"] = change["webhook_url"]
    sender.webhook_secrets["forward"] = change["webhook_secret"]

    bodies = [path.read_bytes() for path in sorted((corpus / "github-webhooks").glob("*.json"))]
    assert bodies
    for number, body in enumerate(bodies):
        sender.fire("forward", body, headers={"x-number": str(number)})
    assert {run["status"] for run in sender.wait_runs("forward", len(bodies))} == {"succeeded"}
    received = sorted(target.requests, key=lambda request: int(request.path[1:]))
    assert [request.json for request in received] == list(map(json.loads, bodies))
