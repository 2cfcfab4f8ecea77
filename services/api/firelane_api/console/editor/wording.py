"""Friendlier words than a key's own. Whatever is not named here is worded from its key and its docstring."""

from firelane_contracts.model import Place

_LABELS = {
    "url": "URL",
    "json": "JSON",
    "html": "HTML",
    "hmac": "Custom HMAC",
    "timezone": "Time zone",
    "with": "Arguments",
    "save_to": "Save to field",
    "id": "Step id",
    "log": "Message",
    "wait": "How long",
    "continue_if": "Go on only if",
    "at_most_once": "Never repeat after a crash",
    "expect_every": "Expect a fire every",
    "schedule.cron": "Cron expression",
    "schedule.preset": "How often",
    "schedule.at": "Date and time",
    "schedule.table": "Once for each record of",
    "webhook.signature": "Signature scheme",
    "webhook.secret": "Name of the stored secret",
    "webhook.items": "Run once for each item of the payload",
    "email.allow": "Allowed senders",
    "event.name": "Event name",
    "mailbox.name": "Mailbox",
    "agent.name": "Agent",
    "record.on": "When a record",
    "record.fields": "Only if one of these fields changed",
    "update_record.target": "Which record",
    "find_records.for_each": "Run the steps below for each",
    "debounce": "Debounce: of a burst of fires, run only the last",
    "throttle": "Throttle: limit how fast runs start",
    "concurrency": "Limit how runs overlap",
    "retry.on": "Retry when",
    "http.body": "Raw body",
    "http.expect": "Expected statuses",
    "http.sign": "Sign with secret",
    "update_record.link": "Through the link field",
}
_OPTIONS = {
    "schedule": {"preset": "Preset", "cron": "Cron", "every": "Interval", "at": "Once"},
    "http": {"": "No body", "json": "JSON", "form": "Form", "body": "Raw text"},
    "": {"steps": "Its own steps", "workflow": "A shared workflow", "agent": "An agent"},
    "wait": {"plain": "For a length of time", "object": "Until a date"},
    "signature": {
        "native": "Firelane (timestamp and HMAC)",
        "github": "GitHub",
        "gitlab": "GitLab",
        "hmac": "Custom HMAC",
        "token": "Token in a header",
        "standard": "Standard Webhooks",
        "none": "None: the URL is the only credential",
    },
    "overlap": {
        "allow": "Run alongside",
        "skip": "Skip the new one",
        "queue": "Queue the new one",
        "replace": "Stop the old one",
    },
    "on": {
        "created": "Is created",
        "updated": "Is updated",
        "deleted": "Is deleted",
        "matches": "Starts to match the conditions",
    },
    "target": {"record": "The triggering one", "item": "The found one in hand", "found": "All found"},
    "operator": {
        "not_equals": "Does not equal",
        "not_contains": "Does not contain",
        "in": "Is one of",
        "not_in": "Is none of",
        "greater_than": "Is greater than",
        "less_than": "Is less than",
        "at_least": "Is at least",
        "at_most": "Is at most",
    },
}
_HELP = {
    "schedule.timezone": "",
    "schedule.limit": "The most records that one slot runs for. The next slot carries on from there.",
    "schedule.table": "Each slot runs once for each record that the conditions hold for.",
    "record.on": "",
    "record.fields": "",
    "task": "What it is asked to do.",
    "concurrency": "",
    "trigger": "",
    "workflow": "",
    "steps": "",
    "text": "",
    "webhook.signature": "How senders prove who they are.",
}
"""In place of docstrings that speak of YAML's keys."""
_EXAMPLES = {
    "url": "https://example.com/orders",
    "json": '{"run": "{{run.id}}"}',
    "to": "ann@example.com, bo@example.com",
    "approvers": "ann@example.com, bo@example.com",
    "tags": "billing, nightly",
    "wait": "30s, 15m, 2h or 7d",
    "schedule.cron": "0 9 * * 1-5",
    "schedule.every": "15m",
    "webhook.secret": "Its name, not its value",
    "period": "30s, 15m, 2h or 7d",
    "expect_every": "26h",
    "event": "order.paid",
    "email.allow": "example.com, ann@example.org",
    "event.name": "order.paid",
    "items.path": "data.orders",
}
_KINDS = {
    "trigger": {
        "webhook": ("Webhook", "A request arrives"),
        "schedule": ("Schedule", "At set times"),
        "event": ("Event", "An event is emitted"),
        "email": ("Email", "Mail to its own address"),
        "mailbox": ("Mailbox", "Mail in your mailbox"),
        "kafka": ("Kafka", "A record on a topic"),
        "record": ("Record", "A record changes"),
        "table": ("Table", "A table is rebuilt"),
        "manual": ("By hand", "Only with Run now"),
    },
    "step": {
        "http": ("HTTP request", "Call a URL"),
        "log": ("Log", "Write a line in the run"),
        "wait": ("Wait", "For a time, or until a date"),
        "wait_for_event": ("Wait for an event", "Go on when it arrives"),
        "continue_if": ("Continue if", "Stop unless conditions hold"),
        "for_each": ("For each", "Repeat steps over a list"),
        "emit": ("Emit an event", "Start other automations"),
        "email": ("Send an email", "From Firelane's address"),
        "reply": ("Reply", "Answer the triggering mail"),
        "compose": ("Send from a mailbox", "From your own address"),
        "python": ("Python", "Call an installed function"),
        "approval": ("Approval", "Ask a person first"),
        "create_record": ("Create a record", "Add to a table"),
        "update_record": ("Update a record", "Set, increase or decrease"),
        "find_records": ("Find records", "Search a table"),
        "ai": ("Ask AI", "Have a model answer a prompt"),
        "agent": ("Hand to an agent", "Give it a task and wait"),
        "connector": ("Another app", "Act through a connection"),
        "pdf": ("PDF", "Fill in a print template"),
    },
}
PROSE = frozenset({"text", "html", "body", "message", "prompt", "task", "instructions", "system"})
"""Keys whose values run to several lines."""


def spoken(key: object) -> str:
    words = str(key).replace("_", " ")
    return words[:1].upper() + words[1:]


def _lookup(table: dict[str, str], place: Place) -> str | None:
    return table.get(".".join(map(str, place[-2:])), table.get(str(place[-1]))) if place else None


def label(place: Place) -> str:
    return _lookup(_LABELS, place) or (spoken(place[-1]) if place else "")


def explanation(place: Place, docstring: str) -> str:
    own = _lookup(_HELP, place)
    return docstring if own is None else own


def example(place: Place) -> str:
    return _lookup(_EXAMPLES, place) or ""


def option(key: object, choice: str) -> str:
    return _OPTIONS.get(str(key), {}).get(choice) or spoken(choice)


def kind(family: str, key: str) -> tuple[str, str]:
    """The name of a kind of `trigger` or `step`, and what it is for."""
    return _KINDS[family].get(key, (spoken(key), ""))


def sentence(message: str) -> str:
    """A problem as apply words it, for standing alone below its field."""
    first = message.split(" ", 1)[0]
    text = message[:1].upper() + message[1:] if first.isalpha() else message
    return text if text.endswith((".", "?")) else f"{text}."
