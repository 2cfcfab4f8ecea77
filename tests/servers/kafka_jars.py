"""Apache Kafka from Maven Central, fetched once."""

import subprocess
from pathlib import Path

from filelock import FileLock

from firelane_testing.servers.containers import KAFKA_VERSION as VERSION
from tests.servers.requirements import find_program, missing

_CACHE = Path(__file__).parents[2] / ".cache" / f"kafka-{VERSION}"
_INSTALL = "Docker, or Java 17 or later and Maven"
_ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    # Without a logger, a broker that cannot start does not say why.
    ("org.slf4j", "slf4j-simple", "1.7.36"),
]
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>firelane</groupId><artifactId>test-broker</artifactId><version>1</version>
<dependencies>{"".join(_DEPENDENCY.format(*artifact) for artifact in _ARTIFACTS)}</dependencies></project>"""
# The optimising compiler and a concurrent collector would take a core from the code under test.
_FLAGS = ("-Xms256m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")


def java(*flags) -> list:
    """The command that runs the Kafka class named after it."""
    program = find_program("java") or missing("Kafka", _INSTALL)
    return [program, *_FLAGS, *flags, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_jars()}/*"]


def _jars() -> Path:
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(_CACHE / "lock"):
        if not (_CACHE / "jars").exists():
            _download()
    return _CACHE / "jars"


def _download():
    maven = find_program("mvn") or missing("Kafka", _INSTALL)
    (_CACHE / "pom.xml").write_text(_POM)
    command = [maven, "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=partial"]
    done = subprocess.run(command, cwd=_CACHE, capture_output=True, text=True)
    if done.returncode:
        missing("Kafka", f"Docker, or let Maven reach its repository ({done.stdout[:300].strip()})")
    (_CACHE / "partial").rename(_CACHE / "jars")
