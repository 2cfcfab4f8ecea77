"""Everything that a round runs on: servers behind proxies, the deployment, the sinks and the senders."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from firelane_platform.bus.kafka import KafkaBus
from firelane_platform.settings import Settings
from tests.faults.approver import approver
from tests.faults.automations import conversation, definitions
from tests.faults.background import Background
from tests.faults.history import History
from tests.faults.observations import Observed
from tests.faults.proxy import Proxy
from tests.faults.sink import sink
from tests.faults.traffic import Traffic
from tests.harness import Deployment, MailSink, Servers
from tests.harness.client import ok
from tests.harness.deployment import SERVICES
from tests.harness.model_server import ModelServer
from tests.servers import Kafka, Postgres, Redis, free_port

LEASE_SECONDS = Settings.model_fields["lease_seconds"].default


class ProxiedKafka(Kafka):
    """Each broker has a second listener, which it advertises at its proxy's port."""

    def __init__(self, brokers):
        self.proxies = [Proxy(free_port(), free_port()) for _ in range(brokers)]
        super().__init__(brokers, {"listener.security.protocol.map": "{},PROXIED:PLAINTEXT"})

    def _properties(self, node, address):
        properties, proxy = super()._properties(node, address), self.proxies[node]
        properties["listeners"] += f",PROXIED://{address}:{proxy.upstream}"
        properties["advertised.listeners"] += f",PROXIED://127.0.0.1:{proxy.port}"
        return properties


class Stage(Background):
    """With no `brokers` it is embedded."""

    def __init__(self, folder, seed, brokers):
        super().__init__()
        self.observed = Observed()
        self._folder, self._seed, self._brokers = folder, seed, brokers
        self.bus = None

    def open(self):
        port = free_port()
        calls = self.enter(sink(port, self.observed))
        self.mail_sink = self.enter_context(MailSink())
        env = {"FIRELANE_SMTP_URL": self.mail_sink.url, "FIRELANE_SMTP_TRUSTED_RELAYS": "127.0.0.1/32"}
        models = self.enter_context(ModelServer())
        self.script, env = conversation(models), env | models.env
        servers = self._start_servers() if self._brokers else None
        firelane = Deployment(self._folder, servers, dict.fromkeys(SERVICES, 2), env)
        self.firelane = self.enter_context(firelane)
        route = {"url": f"http://127.0.0.1:{port}/alerts", "secret": firelane.add_secret("signs-the-alerts")}
        limits = {"daily_limit": 10**6, "monthly_budget": 10**9}
        ok(firelane.api.patch("/settings", json={"alerts": {"webhook": route}, "ai": limits}))
        firelane.apply(definitions(f"http://127.0.0.1:{port}", self.script))
        self.enter(approver(firelane, self.observed))
        if servers:
            self.prefix = firelane.env["FIRELANE_KAFKA_PREFIX"]
            self.bus = KafkaBus(Settings(kafka_bootstrap=self.kafka.bootstrap, kafka_prefix=self.prefix))
            self.callback(lambda: self.run(self.bus.close()))
        source = self._database if servers else firelane.data / "firelane.db"
        self.history = self.enter(History(source, self.observed))
        self.traffic = self.enter(Traffic(firelane, self.observed, self._seed, calls))

    def _start_servers(self):
        def start(make, *arguments):
            return self.enter_context(make(*arguments))

        with ThreadPoolExecutor() as pool:
            starting = pool.submit(start, ProxiedKafka, self._brokers)
            self.postgres, self.redis, self.kafka = start(Postgres), start(Redis), starting.result()
        to_postgres, to_redis = Proxy(free_port(), self.postgres.port), Proxy(free_port(), self.redis.port)
        self.proxies = {"Kafka": self.kafka.proxies, "Postgres": [to_postgres], "Redis": [to_redis]}
        for proxy in (*self.kafka.proxies, to_postgres, to_redis):
            self.enter(proxy)
        self._database = self.postgres.new_database()
        return Servers(
            SimpleNamespace(bootstrap=",".join(f"127.0.0.1:{proxy.port}" for proxy in self.kafka.proxies)),
            SimpleNamespace(new_database=lambda: _through(to_postgres, self._database)),
            SimpleNamespace(url=_through(to_redis, self.redis.url)),
        )


def _through(proxy, url):
    return url.replace(f":{proxy.upstream}/", f":{proxy.port}/")
