"""Times calls and commands, and knows which of the product's it has not seen."""

import re
import statistics
import subprocess
import time
from collections import defaultdict

import click

from firelane_cli.main import main
from tests.harness.client import ok
from tests.route_walk import API, every_route


class Stopwatch:
    def __init__(self, deployment):
        self._deployment = deployment
        # With the fewest parameters first, since `/tables/_new` also fits `/tables/{name}`.
        self._routes = sorted(every_route(), key=lambda route: route.path.count("{"))
        self._commands = sorted(_commands(main), key=len, reverse=True)
        self._unseen = {*map(str, self._routes), *self._commands}
        self._seconds = defaultdict(list)

    def request(self, client, method, path, label=None, who=None, **options):
        """The answer's JSON, if it has any. A call is named for its route unless it has a `label`."""
        bare = path.partition("?")[0]
        route = next(
            one
            for one in self._routes
            if one.method == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", one.path), bare)
        )
        began = time.perf_counter()
        response = client.api.request(method, client.url + path, follow_redirects=True, **options)
        took = time.perf_counter() - began
        kind = "console pages" if not route.in_api else "API reads" if method == "GET" else "API writes"
        self._note(kind, f"{method} {label or route.path}".replace(API, ""), str(route), took, who)
        if not response.is_success or "json" in response.headers.get("content-type", ""):
            return ok(response)
        return None

    def command(self, *arguments, label=None, **options):
        """What it printed. The time includes starting Python."""
        line = " ".join(["firelane", *map(str, arguments), ""])
        name = next((one for one in self._commands if line.startswith(f"{one} ")), line.strip())
        began = time.perf_counter()
        done = self._deployment.cli(*arguments, **options)
        self._note("commands", label or name, name, time.perf_counter() - began)
        if done.returncode:
            raise subprocess.SubprocessError(f"{line}: {done.stdout[-500:]}{done.stderr[-500:]}")
        return done.stdout

    def milliseconds(self):
        """{kind: {call: its median, for the caller who waited longest}}"""
        found = defaultdict(dict)
        for (kind, label, _), seconds in self._seconds.items():
            found[kind][label] = max(found[kind].get(label, 0), statistics.median(seconds) * 1000)
        return found

    def unseen(self):
        """Without the console's forms, each of which makes one of the API's writes."""
        return sorted(one for one in self._unseen if not one.startswith("POST") or API in one)

    def _note(self, kind, label, seen, seconds, who=None):
        self._seconds[kind, label, who].append(seconds)
        self._unseen.discard(seen)


def _commands(group, line="firelane"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _commands(command, f"{line} {name}")
        else:
            yield f"{line} {name}"
