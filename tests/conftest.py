"""End-to-end fixtures. A test that takes `firelane` or `deploy` runs embedded and on Kafka.

Pick one with `-k embedded` or `-k kafka`.
"""

import contextlib

import pytest

from tests.harness import Deployment, MailSink, Servers, Sink
from tests.harness.model_server import ModelServer


@pytest.fixture(scope="session", params=["embedded", "kafka"])
def servers(request):
    """None when embedded."""
    if request.param == "embedded":
        return None
    return Servers(*map(request.getfixturevalue, ("kafka", "postgres", "redis")))


@pytest.fixture(scope="session")
def sink():
    with Sink() as server:
        yield server


@pytest.fixture(scope="session")
def mail_sink():
    with MailSink() as server:
        yield server


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_deployment(servers, mail_sink, model_server, tmp_path_factory):
    env = {
        "FIRELANE_SMTP_URL": mail_sink.url,
        "FIRELANE_MAIL_FROM": "firelane@example.com",
        **model_server.env,
    }
    replicas = {"scheduler": 2, "runner": 2}
    with Deployment(tmp_path_factory.mktemp("firelane"), servers, replicas, env) as deployment:
        # Every test is the same caller, so one's presses would use up another's.
        deployment.api.patch("/settings", json={"run_now_per_minute": 100_000}).raise_for_status()
        yield deployment


@pytest.fixture
def firelane(shared_deployment):
    """Shared by all tests, with two schedulers and two runners on Kafka, since starting one takes seconds.

    Use fresh names, and put back any rule that you change. Processes that a test ended are started again.
    """
    log_sizes = {key: member.log.stat().st_size for key, member in shared_deployment.members.items()}
    yield shared_deployment
    for key, member in shared_deployment.members.items():
        print(member.log.read_bytes()[log_sizes[key] :][-4000:].decode(errors="replace"), end="")
    if not all(member.alive for member in shared_deployment.members.values()):
        shared_deployment.start()


@pytest.fixture
def deploy(servers, tmp_path_factory):
    """Starts a deployment of the test's own. Set to 0 the `replicas` of services that it can do without."""
    with contextlib.ExitStack() as stack:

        def start(replicas=None, env=None, servers=servers):
            deployment = Deployment(tmp_path_factory.mktemp("firelane"), servers, replicas, env)
            stack.callback(lambda: print(deployment.logs()[-8000:]))
            return stack.enter_context(deployment)

        yield start
