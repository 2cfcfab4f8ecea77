"""Whether and when a failed step is tried again."""

import random

from firelane_contracts.definitions.steps import Retry
from firelane_runner.steps.call import StepFailed


def delay(retry: Retry, attempts: int, failure: StepFailed) -> float | None:
    """Seconds until the next try after `attempts` of them, or None to give up."""
    if attempts >= retry.attempts or failure.retryable not in ("not_processed", retry.on):
        return None
    longest = max(retry.max_backoff.seconds, retry.backoff.seconds)
    doubled = min(retry.backoff.seconds * 2.0 ** (attempts - 1), longest)
    # Jitter only lengthens the backoff, so that the target gets at least the rest that was asked for.
    return min(max(doubled * random.uniform(1, 1.25), failure.retry_after), longest)
