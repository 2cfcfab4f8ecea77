"""The organization's rules."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from firelane_contracts.alerts import AlertRules
from firelane_contracts.definitions.ai import AiRules
from firelane_contracts.model import Model
from firelane_contracts.quantities import Duration


class Rules(Model):
    min_interval: Duration = Duration("1s")
    """No schedule may be saved or activated that fires more often."""
    history_days: int = Field(90, ge=1, le=36_500)
    """How long ended runs are kept."""
    run_now_per_minute: int = Field(6, ge=1)
    """How often one caller may press Run now."""
    run_by_hand: Literal["admins", "maintainers", "members"] = "maintainers"
    """Who may start a run by hand: admins, whoever may edit the automation, or every member who sees it."""
    schedules_per_person: int | None = Field(None, ge=0)
    """How many schedules one person may own, apart from those in the trash. Default: any number."""
    email_prefix: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,23}$")] = "firelane"
    """Starts each newly minted trigger address."""
    open_email_triggers: bool = False
    """Whether an email trigger may be open to any sender."""
    agent_email_policy: Literal["members", "members_and_allowed_domains", "anyone"] = "members"
    """Whom agents may write to. The allowed domains are `ai.allowed_domains`."""
    alerts: AlertRules = AlertRules()
    """Where alerts go, besides the inbox."""
    ai: AiRules = AiRules()
    """The limits on what models may be asked."""

    @model_validator(mode="after")
    def _strangers_cannot_mail_strangers(self) -> Self:
        if self.open_email_triggers and self.agent_email_policy == "anyone":
            raise ValueError(
                'open_email_triggers cannot be on while agent_email_policy is "anyone":'
                " any stranger could then have mail sent to anyone"
            )
        return self
