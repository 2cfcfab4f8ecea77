"""A DNS server on loopback that knows only what a test tells it, and asks nobody else."""

import socketserver
import threading

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset


class Nameserver:
    def __init__(self):
        self.records = {}
        self.asked = []
        """(name, type) pairs."""
        self.failing = set()
        """Names that get SERVFAIL."""
        self.mute = set()
        """Names that get no answer."""
        self._server = socketserver.UDPServer(("127.0.0.1", 0), self._handle)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def set(self, name, kind, *values, ttl=300):
        if kind == "TXT":
            values = [
                " ".join(f'"{text[at : at + 255]}"' for at in range(0, len(text), 255)) for text in values
            ]
        self.records[name, kind] = dns.rrset.from_text(f"{name}.", ttl, "IN", kind, *values)

    def _handle(self, request, client, _):
        data, socket = request
        query = dns.message.from_wire(data)
        name = query.question[0].name.to_text(omit_final_dot=True).lower()
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        self.asked.append((name, kind))
        if name not in self.mute:
            socket.sendto(self._answer(query, name, kind).to_wire(), client)

    def _answer(self, query, name, kind):
        response = dns.message.make_response(query)
        if alias := self.records.get((name, "CNAME")):
            response.answer.append(alias)
            name = alias[0].target.to_text(omit_final_dot=True)
        if name in self.failing:
            response.set_rcode(dns.rcode.SERVFAIL)
        elif (name, kind) in self.records:
            response.answer.append(self.records[name, kind])
        elif all(known != name for known, _ in list(self.records)):
            response.set_rcode(dns.rcode.NXDOMAIN)
        return response
