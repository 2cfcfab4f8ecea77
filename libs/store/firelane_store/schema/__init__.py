"""Every table. A test holds the migrations to this."""

from importlib import import_module
from pkgutil import iter_modules

from firelane_store.schema.base import metadata

__all__ = ["metadata"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
