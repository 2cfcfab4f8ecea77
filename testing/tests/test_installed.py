"""The plugin in a project of a user's own."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
(PLUGIN,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
    "pytest11"
].values()
UNUSED = """
import sys

def test_a_test_that_does_not_use_it_loads_nothing_else():
    loaded = {name for name in sys.modules if name.startswith(("firelane", "httpx", "aiohttp", "sqlalchemy"))}
    assert loaded == {"firelane_testing", "firelane_testing.plugin"}
"""


def test_the_manuals_example_passes_and_other_tests_pay_nothing(tmp_path, monkeypatch):
    manual = (ROOT / "docs/testing.md").read_text()
    for name, content in re.findall(r"^`([\w.]+)`[^\n]*:\n\n```\w+\n(.*?)```", manual, re.S | re.M):
        (tmp_path / name).write_text(content)
    (tmp_path / "test_another.py").write_text(UNUSED)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    command = [sys.executable, "-m", "pytest", "-p", PLUGIN, "--strict-markers", f"--basetemp={tmp_path}/tmp"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout + done.stderr
