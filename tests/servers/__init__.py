"""Real servers on loopback for tests and benchmarks: in Docker where an engine runs, else as processes.

Set FIRELANE_TEST_NO_DOCKER to use processes even where an engine runs.
"""

from firelane_testing.servers.ports import free_port
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.redis import Redis
from tests.servers.requirements import Missing, find_program, missing

__all__ = ["Kafka", "Missing", "Postgres", "Redis", "find_program", "free_port", "missing"]
