"""The sizes and times that hold on both buses."""

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from firelane_platform.bus import DEAD_LETTERS, Message, Record
from firelane_platform.outage import Unavailable

T = TypeVar("T")

MESSAGE_BYTES = 4 << 20
DEAD_LETTER_BYTES = MESSAGE_BYTES + (16 << 10)
BATCH_RECORDS = 1000
BATCH_BYTES = 4 << 20
ANSWER_SECONDS = 2.4


def size(message: Message | Record) -> int:
    """Raises UnicodeEncodeError for text that no bus could store."""
    total = len(message.value) + (len(message.key.encode()) if message.key else 0)
    for name, value in message.headers:
        total += len(name.encode()) + len(value) + 10  # Kafka stores two lengths of up to 5 bytes.
    return total


def refuse_unfit(messages: Sequence[Message]) -> None:
    """Called before messages join a batch, so that they cannot fail anyone else's."""
    for message in messages:
        most = DEAD_LETTER_BYTES if message.topic == DEAD_LETTERS else MESSAGE_BYTES
        if (found := size(message)) > most:
            raise ValueError(f"A message for {message.topic} has {found} bytes; the limit is {most}")


async def in_time(answer: asyncio.Future[T]) -> T:
    """`asyncio.timeout` for one future, at a third of the cost."""
    timer = answer.get_loop().call_later(ANSWER_SECONDS, answer.cancel)
    try:
        return await answer
    except asyncio.CancelledError:
        if being_cancelled():
            raise
        raise Unavailable(f"The bus gave no answer in {ANSWER_SECONDS} s") from None
    finally:
        timer.cancel()


def being_cancelled() -> bool:
    """False when a CancelledError only came out of something that this task awaited."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
