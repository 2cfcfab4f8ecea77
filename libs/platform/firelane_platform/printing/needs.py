"""Whether this machine can print, found without importing the extra."""

import ctypes.util
from functools import cache
from importlib.util import find_spec

_EXTRA = ("weasyprint", "pypdfium2")
_LIBRARIES = ("pango-1.0", "pangoft2-1.0")
_SYSTEM = (
    "Pango and a font: apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core"
    " (on macOS: brew install pango)"
)


@cache
def lacking() -> str | None:
    """What must be installed."""
    if not all(map(find_spec, _EXTRA)):
        return f"install the pdf extra: pip install 'firelane[pdf]'; it needs {_SYSTEM}; then restart"
    return None if all(map(_is_installed, _LIBRARIES)) else f"install {_SYSTEM}; then restart"


def _is_installed(library: str) -> bool:
    try:
        # The search misses what only LD_LIBRARY_PATH leads to.
        return bool(ctypes.util.find_library(library) or ctypes.CDLL(f"lib{library}.so.0"))
    except OSError:
        return False
