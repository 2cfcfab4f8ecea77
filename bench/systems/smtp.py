"""aiosmtpd's own sink, which accepts every mail and does nothing with it."""

from bench.systems.peer import Peer
from firelane_testing.servers.ports import exchange
from tests.servers import free_port


class BareSmtp(Peer):
    def __enter__(self):
        self.smtp_port = free_port()
        self.spawn("aiosmtpd", "bench.peers.smtp_sink", self.smtp_port)
        self.wait_for(lambda: exchange(self.smtp_port, b""))
        return self
