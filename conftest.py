"""Fixtures for every test folder, and the report of what could not run here."""

import os
import uuid
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import Kafka, Missing, Postgres, Redis

# Named as its entry point is, so that it loads once whether or not the project is installed.
pytest_plugins = ["firelane_testing.plugin"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def kafka():
    """Shared: keep apart with `kafka_prefix`, and start a broker of your own to stop one."""
    with Kafka() as server:
        yield server


@pytest.fixture
def kafka_prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def postgres():
    """Shared: keep apart with `new_database()`."""
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def corpus():
    if not (folder := os.environ.get("FIRELANE_TEST_CORPUS")):
        pytest.skip("Set FIRELANE_TEST_CORPUS to a folder of public sample files to run this test")
    return Path(folder)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Drop what is for the other mode, and keep each mode on one xdist worker, with one shared deployment."""
    kept = []
    for item in items:
        mode = getattr(item, "callspec", None) and item.callspec.params.get("servers")
        only = item.get_closest_marker("only")
        if only is None or only.args[0] == mode:
            item.add_marker(pytest.mark.xdist_group(mode or item.path.stem))
            kept.append(item)
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and isinstance(call.excinfo.value, Missing):
        # An attribute of the report reaches the summary from an xdist worker too.
        report.missing = str(call.excinfo.value)
        if os.environ.get("CI", "").lower() != "true":
            report.outcome = "skipped"
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, report.missing)
    return report


def pytest_terminal_summary(terminalreporter):
    reports = (report for reports in terminalreporter.stats.values() for report in reports)
    if causes := Counter(report.missing for report in reports if hasattr(report, "missing")):
        terminalreporter.section("tests that could not run", yellow=True)
        for cause, count in causes.items():
            terminalreporter.line(f"{count} not run. {cause}")
