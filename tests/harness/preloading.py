"""Imported once by the process that the others are forked from, so that none of them has to do this."""

import contextlib
import gc
from importlib import import_module

from pydantic import BaseModel, PydanticUserError

_MODULES = """
aiokafka aiosmtplib alembic.command alembic.config asyncpg croniter dkim dns.asyncresolver faststream.kafka
jinja2 pydantic_ai.direct pydantic_ai.models.openai redis.asyncio ruamel.yaml spf
sqlalchemy.dialects.postgresql.asyncpg sqlalchemy.dialects.sqlite sqlalchemy.ext.asyncio uvicorn uvloop
firelane_api.console.app firelane_api.web.app
firelane_api.service firelane_cli.hosting.starting firelane_cli.main firelane_ingest_email.service
firelane_ingest_webhook.service firelane_notifier.service firelane_platform.bus.kafka
firelane_platform.bus.sqlite firelane_runner.service firelane_scheduler.service
"""


def _models(base):
    return {model for child in base.__subclasses__() for model in (child, *_models(child))}


for _name in _MODULES.split():
    import_module(_name)
for _model in _models(BaseModel):
    if _model.__module__.startswith("firelane_"):
        with contextlib.suppress(PydanticUserError):
            _model.model_rebuild()
# Or each child's collections would copy the pages that it shares.
gc.freeze()
