"""The HTTP routes, a `router` in each module. They only translate: every rule is in `operations`."""

from importlib import import_module
from pkgutil import iter_modules

from firelane_api.routes import documents

ROUTERS = [
    import_module(f"{__name__}.{module.name}").router
    for module in iter_modules(__path__)
    if module.name != "documents"
]
ROUTERS.append(documents.router_describing(ROUTERS))
