"""The inputs that a run by hand may be given."""

from firelane_api.callers import Caller
from firelane_api.context import Context
from firelane_api.operations import defined
from firelane_contracts.definitions.workflow import Input
from firelane_contracts.model import Kind
from firelane_contracts.plans import Plan


async def of(context: Context, caller: Caller, kind: Kind, name: str) -> dict[str, Input]:
    """The default of each is what a run gets without it, which an automation may have set."""
    row = await context.store.read(defined.find, kind, name)
    caller.must_run(row.project, kind, name, context.catalog.rules)
    plan = Plan.decode(row.content)
    declared = (plan.target.inputs or {}).items()
    return {key: one.model_copy(update={"default": plan.inputs.get(key)}) for key, one in declared}
