"""Asking a model to draft an automation, or to explain and repair one. It only ever proposes."""

from firelane_api.errors import Refused


class NotSetUp(Refused):
    """The `ai` extra or a setting is missing."""

    status = 501


class NoAnswer(Refused):
    """The model failed, or gave nothing that can be used."""

    status = 502
