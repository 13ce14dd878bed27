"""Lockstep: requests that arrive together all take one stage, before any of them goes on to the next.

A stage costs a third less when it has just run, because its code and its data are still in the processor's caches. The
event loop could interleave requests too, but a switch of tasks costs more than most stages do.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Generator
from inspect import CORO_SUSPENDED, getcoroutinestate
from types import coroutine
from typing import Any, Generic, NamedTuple, TypeVar

from suggestry.core.errors import SuggestryError

logger = logging.getLogger(__name__)

T = TypeVar("T")
Question = TypeVar("Question")

_MOST_AT_ONCE = 64
"""More would push each other's arrays out of the caches, and keep the first waiting."""
_QUIET_ROUNDS = 1
"""Of the event loop: it reads a request in one, and starts its handler in the next."""


class _Member(NamedTuple):
    work: Coroutine[Any, Any, Any]
    task: asyncio.Task[Any]
    outcome: asyncio.Future[Any]
    """The work's result, or the future that it has stopped to wait for."""


_gathering: dict[asyncio.AbstractEventLoop, list[_Member]] = {}


@coroutine
def take_turns() -> Generator[None]:
    """Let the other requests come as far as this."""
    yield


async def in_lockstep(work: Coroutine[Any, Any, T]) -> T:
    """As `await work`, beside whatever else is ready. Work that has to wait drops out, and goes on by itself."""
    try:
        outcome = await _join(work)
    except asyncio.CancelledError as error:
        if getcoroutinestate(work) != CORO_SUSPENDED:
            work.close()
            raise
        return await _go_on(work, None, error)
    result: T = await _go_on(work, outcome) if isinstance(outcome, asyncio.Future) else outcome
    return result


class Batched(threading.local, Generic[Question, T]):
    """One call for all the requests that ask in the same turn. It is made after the last of them has asked.

    If it fails, each is answered alone, so that one's fault is nobody else's.
    """

    def __init__(self, answer_all: Callable[[list[Question]], list[T]]) -> None:
        self._answer_all = answer_all
        self._open: tuple[list[Question], list[T]] = [], []

    async def __call__(self, question: Question) -> T:
        questions, answers = batch = self._open
        place = len(questions)
        questions.append(question)
        await take_turns()
        if self._open is batch:
            self._open = [], []
            try:
                answers += self._answer_all(questions) if len(questions) > 1 else ()
            except SuggestryError:
                pass  # Each request is about to be refused for it.
            except Exception as error:
                logger.warning("A batch of requests failed, so each is answered alone: %s", type(error).__name__)
        return answers[place] if answers else self._answer_all([question])[0]


def _join(work: Coroutine[Any, Any, Any]) -> asyncio.Future[Any]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    group = _gathering.get(loop)
    if group is None or len(group) == _MOST_AT_ONCE:
        group = _gathering[loop] = []
        loop.call_soon(_gather, loop, group, 0, 0)
    group.append(_Member(work, task, outcome := loop.create_future()))
    return outcome


def _gather(loop: asyncio.AbstractEventLoop, group: list[_Member], size: int, quiet_rounds: int) -> None:
    """Wait for the requests that are on their way through the loop, but never for the clock."""
    if len(group) < _MOST_AT_ONCE and (len(group) > size or quiet_rounds < _QUIET_ROUNDS):
        loop.call_soon(_gather, loop, group, len(group), 0 if len(group) > size else quiet_rounds + 1)
        return
    if _gathering.get(loop) is group:
        del _gathering[loop]
    _run(loop, group)


def _run(loop: asyncio.AbstractEventLoop, group: list[_Member]) -> None:
    while group:
        group = [member for member in group if not member.outcome.done()]
        for work, task, outcome in group:
            asyncio.tasks._enter_task(loop, task)  # As "Extending asyncio" documents, so that timeouts find their task.
            try:
                if (awaited := work.send(None)) is not None:
                    outcome.set_result(awaited)
            except StopIteration as end:
                outcome.set_result(end.value)
            except asyncio.CancelledError:
                outcome.cancel()
            except Exception as error:
                outcome.set_exception(error)
            finally:
                asyncio.tasks._leave_task(loop, task)


@coroutine
def _go_on(
    work: Coroutine[Any, Any, T], awaited: object, error: BaseException | None = None
) -> Generator[Any, None, T]:
    """What `await` does, for work that has begun: it passes between the work and its task."""
    try:
        awaited = work.throw(error) if error else awaited
        while True:
            try:
                yield awaited
            except BaseException as thrown:
                awaited = work.throw(thrown)
            else:
                awaited = work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
