"""Serves a request that offers another protocol, as Java's HttpClient and `curl --http2` do, as HTTP/1.1."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class DeclinedUpgrades(HttpToolsProtocol):
    """httptools drops such a request's body, so its head is parsed again without the offer."""

    _again = b""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return
            except httptools.HttpParserUpgrade as upgrade:
                data, self._again = self._again and self._again + data[upgrade.args[0] :], b""
                # After `Connection: close` the old parser would pass over whatever comes next.
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def on_headers_complete(self) -> None:
        if not (self.parser.should_upgrade() and b"upgrade" in dict(self.headers)):
            return super().on_headers_complete()
        version = self.parser.get_http_version().encode()
        line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        fields = (b"%b: %b" % field for field in self.headers if field[0] != b"upgrade")
        self._again = b"\r\n".join([line, *fields, b"", b""])
        return None

    def on_message_complete(self) -> None:
        if not self._again:
            super().on_message_complete()
