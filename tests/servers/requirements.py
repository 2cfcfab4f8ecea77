"""Finding the programs that tests need, and saying what to install when one is absent."""

import shutil
from pathlib import Path
from typing import NoReturn


class Missing(Exception):
    """Under pytest this skips the test and is listed in the summary; with CI=true it fails the test."""


def missing(what: str, install: str) -> NoReturn:
    raise Missing(f"{what} is not available: install {install}")


def find_program(name: str, *folders: str) -> Path | None:
    """Look on PATH, then in `folders` (absolute glob patterns), then where conda installs."""
    home = Path.home()
    patterns = (*folders, "/usr/sbin", "/opt/conda/bin", f"{home}/micromamba/bin", f"{home}/mini*3/bin")
    found = [shutil.which(name)]
    for pattern in patterns:
        found += sorted(map(str, Path("/").glob(f"{pattern.lstrip('/')}/{name}")), reverse=True)
    return next((Path(path) for path in found if path), None)
