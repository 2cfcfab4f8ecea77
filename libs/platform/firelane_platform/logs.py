"""One JSON object a line, on standard error."""

import json
import logging
import math
import re
from datetime import UTC, datetime

from cachetools import LRUCache

_FOLD_SECONDS = 5.0
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)[^\s/]+@")
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_QUIET = {
    # It logs an error for every retry of an outage, which the bus reports itself.
    "aiokafka": logging.CRITICAL,
    "alembic": logging.WARNING,
    "faststream": logging.WARNING,
    "uvicorn.error": logging.WARNING,
    # These two would write webhook URLs and trigger addresses, which are credentials.
    "uvicorn.access": logging.WARNING,
    "mail.log": logging.WARNING,
    # At debug level it writes the mail that it fetches.
    "imapclient": logging.WARNING,
}


def configure_logging(level: str, service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    handler.addFilter(_FoldRepeats())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name, least in _QUIET.items():
        logging.getLogger(name).setLevel(max(least, logging.getLogger().level))


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        for name, value in _extras(record).items():
            entry.setdefault(name, value)
        return json.dumps(_masked(entry))


class _FoldRepeats(logging.Filter):
    """Lets the same warning or error through once in a while, with the number left out as `repeats`."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: LRUCache[int, tuple[float, int]] = LRUCache(1024)

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        error = record.exc_info[1] if record.exc_info else None
        key = hash(repr((record.name, record.msg, record.args, _extras(record), error)))
        written, left_out = self._seen.get(key, (0.0, 0))
        if 0 <= record.created - written < _FOLD_SECONDS:
            self._seen[key] = (written, left_out + 1)
            return False
        self._seen[key] = (record.created, 0)
        if left_out:
            record.repeats = left_out
        return True


def _extras(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _BUILT_IN}


def _masked(value: object) -> object:
    match value:
        case None | int():
            return value
        case float() if math.isfinite(value):  # JSON has no NaN or infinity.
            return value
        case dict():
            return {str(key): _masked(item) for key, item in value.items()}
        case list() | tuple():
            return [_masked(item) for item in value]
    return _URL_PASSWORD.sub(r"\1***@", str(value))
