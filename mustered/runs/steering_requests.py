"""What a runtime asks in order to steer its model. A job has these answered on the server, wherever it runs."""

from collections.abc import Callable
from typing import Any

from mustered.runs import plain_questions, steering
from mustered.runs.job import Job
from mustered.store.session import Session
from mustered.tracker.unseen_words import MOST_CHARS, Unseen


async def waiting(job: Job, most_chars: int = MOST_CHARS) -> Unseen | None:
    """The same comes again until it is confirmed. Whatever does not fit follows after that."""
    return await job.in_session(lambda session: steering.waiting(session, job.run, most_chars))


async def confirm(job: Job, through: str = "") -> None:
    """Only once the model has really been given the text. It may be repeated."""
    await job.in_session(lambda session: steering.confirm(session, job.run, through))


async def deliver_by_runtime(job: Job, does: bool = True, knows_turns: bool = False) -> None:
    """The runtime passes on what is `waiting`, so that no longer comes with the results of calls to Mustered.

    One that `knows_turns` calls `confirm` after each of its model's replies, also where it has passed nothing on."""
    await job.in_session(lambda session: steering.deliver_by_runtime(session, job.run, does, knows_turns))


async def before_ending(job: Job, last_words: str, most_chars: int = MOST_CHARS) -> Unseen | None:
    """For a model that is about to stop: what it has to be told first. Treat it like the answer of `waiting`.

    That is what it has not seen or else, once, a reminder that nobody reads a question in its `last_words`."""

    def look(session: Session) -> Unseen | None:
        if (found := steering.waiting(session, job.run, most_chars)) and found.binds:
            return found
        reminder = plain_questions.remind(session, job.run, last_words)
        return Unseen(reminder, "") if reminder else None

    return await job.in_session(look)


ALL: dict[str, Callable[..., Any]] = {
    request.__name__: request for request in (waiting, confirm, deliver_by_runtime, before_ending)
}
