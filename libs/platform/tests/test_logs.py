import json
import subprocess
import sys

SETUP = """
import logging, time
from firelane_platform.logs import configure_logging
configure_logging("info", "runner")
log = logging.getLogger("app")
"""


def logged(code):
    stderr = subprocess.run([sys.executable, "-c", SETUP + code], capture_output=True, check=True).stderr
    return [json.loads(line) for line in stderr.splitlines()]


def test_a_line_is_json_with_no_url_password():
    [line] = logged("""
try:
    raise OSError("redis://:hunter2@cache")
except OSError:
    log.exception("No\\n%s", "smtp://me@a.test:hunter2@mx", extra={"run": 7, "to": [b"s3://a:hunter2@b"]})
""")
    assert (line["level"], line["service"], line["logger"], line["run"]) == ("error", "runner", "app", 7)
    assert line["message"] == "No\nsmtp://me@a.test:***@mx"
    assert line["exception"].endswith("OSError: redis://:***@cache")
    assert "hunter2" not in json.dumps(line)


def test_a_repeated_warning_is_folded_and_counted():
    lines = logged("""
for name in "aaab":
    log.warning("%s is away", name)
log.handle(logging.makeLogRecord(
    dict(name="app", levelno=30, levelname="WARNING", msg="%s is away", args=("a",), created=time.time() + 6)
))
""")
    assert [(line["message"][0], line.get("repeats")) for line in lines] == [
        ("a", None),
        ("b", None),
        ("a", 2),
    ]


def test_noisy_libraries_are_quiet():
    lines = logged("""
for name in ("aiokafka.conn", "faststream", "uvicorn.access", "alembic.runtime", "app"):
    logging.getLogger(name).info("hello")
""")
    assert [line["logger"] for line in lines] == ["app"]
