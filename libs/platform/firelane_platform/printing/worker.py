"""The printing process. It does one job after another, and ends when its parent closes the pipe or dies."""

import contextlib
import os
import resource
import shutil
import signal
import sys
import tempfile
import warnings
from typing import Any

from firelane_platform.printing import jobs
from firelane_platform.printing.jobs import Job, PrintFailed

_FORBIDDEN = ("socket.", "subprocess.", "os.exec", "os.fork", "os.posix_spawn", "os.system")
_GRACE_SECONDS = 5


def main(folder: str) -> None:
    # Whatever a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.nice(5)
    tempfile.tempdir = folder
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # WeasyPrint warns of this as it is imported, and Pango would go on to crash.
    warnings.filterwarnings("error", "No fonts configured")
    try:
        while message := jobs.receive(sys.stdin.buffer):
            jobs.send(answers, _answer(Job(**message)))
    except (BrokenPipeError, MemoryError):
        pass
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _answer(job: Job) -> dict[str, Any]:
    # The parent ends a job that takes too long. This is for when the parent has died.
    signal.alarm(int(job.seconds) + _GRACE_SECONDS)
    try:
        first = f"{__package__}.typesetting" not in sys.modules
        from firelane_platform.printing.typesetting import typeset

        if first:
            sys.addaudithook(_confine)
        _limit_memory(job.memory)
        return vars(typeset(job))
    except PrintFailed as failure:
        return {"error": str(failure)}
    except UserWarning:
        return {"error": "No font is installed. Install one, such as fonts-dejavu-core"}
    except MemoryError:
        raise
    except Exception as error:
        return {"error": f"The document could not be laid out: {type(error).__name__}: {str(error)[:200]}"}
    finally:
        signal.alarm(0)


def _limit_memory(most: int) -> None:
    # Not the address space, which the mapped font files alone could fill. macOS refuses either limit.
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (most, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _confine(event: str, _: object) -> None:
    """A second fence, should a library come by a way round the fetcher."""
    if event.startswith(_FORBIDDEN):
        raise PermissionError(f"{event} is not allowed while printing")


if __name__ == "__main__":
    main(sys.argv[1])
