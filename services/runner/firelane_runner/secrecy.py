"""Keeping the secrets that a run can use out of what is recorded of it."""

from typing import Any

from firelane_contracts import jsontext
from firelane_contracts.credentials import MASK, masked_text
from firelane_contracts.progress import StepRecord
from firelane_platform.vault import Vault


def masked(value: Any, forms: list[str]) -> Any:
    if isinstance(value, str):
        return masked_text(value, forms)
    if isinstance(value, dict):
        return {masked(key, forms): masked(item, forms) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, forms) for item in value]
    return MASK if str(value) in forms else value


def hide(record: StepRecord, forms: list[str], vault: Vault) -> None:
    """Later steps get the real output: what looks like a secret may be part of an order number or a link."""
    if "log" in record:
        record["log"] = masked(record["log"], forms)
    if (shown := masked(record.get("output"), forms)) != record.get("output"):
        record["sealed"] = vault.seal(jsontext.dumps(record["output"]).decode())
        record["output"] = shown


def real_output(record: StepRecord, vault: Vault) -> Any:
    return (
        jsontext.loads(vault.open_once(record["sealed"]), ours=True)
        if "sealed" in record
        else record.get("output")
    )
