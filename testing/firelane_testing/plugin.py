"""The fixtures. pytest loads this wherever Firelane is installed, so it imports on first use."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from firelane_testing.firelane import Firelane
    from firelane_testing.servers.addresses import Servers


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("firelane").addoption(
        "--firelane",
        choices=("embedded", "containers"),
        default="embedded",
        help="Run Firelane on SQLite (the default), or on Kafka, Postgres and Redis in Docker",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "firelane(now, env): when Firelane's clock starts, and its variables")


@pytest.fixture(scope="session")
def firelane_servers(pytestconfig: pytest.Config) -> Iterator["Servers | None"]:
    """None when embedded. Override it to give the addresses of servers that you run."""
    if pytestconfig.getoption("firelane") == "embedded":
        yield None
        return
    with _needing_the_extra():
        from firelane_testing.servers.containers import started
    with started() as servers:
        yield servers


@pytest.fixture
def firelane(
    request: pytest.FixtureRequest,
    firelane_servers: "Servers | None",
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator["Firelane"]:
    """A Firelane of the test's own, with nothing in it."""
    with _needing_the_extra():
        import time_machine  # noqa: F401 (the launcher's, where its absence would be harder to read)

        from firelane_testing.firelane import Firelane
    marks = reversed(list(request.node.iter_markers("firelane")))
    options = {name: value for mark in marks for name, value in mark.kwargs.items()}
    folder = tmp_path_factory.mktemp("firelane")
    with (
        firelane_servers.borrowed() if firelane_servers else contextlib.nullcontext() as addresses,
        Firelane(folder, addresses, files=request.path.parent, **options) as started,
    ):
        yield started
        print(started.logs()[-8000:])


@contextlib.contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        pytest.fail(f"The firelane fixture needs {error.name}: install firelane[testing]", pytrace=False)
