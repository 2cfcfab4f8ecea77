"""How to import a file."""

from typing import Literal

from pydantic import ConfigDict

from firelane_contracts.fields.spellings import DateOrder, DecimalMark
from firelane_contracts.model import Model


class BadFile(ValueError):
    """Nothing can be imported. The message names the cause, and any option that settles it."""


class ImportOptions(Model):
    # FastAPI reads it from the query, and pydantic warns if it is built only then.
    model_config = ConfigDict(defer_build=False)

    mode: Literal["append", "update", "replace"] = "append"
    """`update` changes the records that rows match and adds the rest; `replace` also deletes the others."""
    key: str | None = None
    """The field that matches a row to a record. By default the id column of an export."""
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    skip_unknown_columns: bool = False
    fire_triggers: bool = False
    """Whether each changed record fires record triggers."""
    dry_run: bool = False
    """Check the file and write nothing."""
    wait: bool = True
    """False answers at once. Follow it at `/tables/NAME/rebuilds/ID`."""
