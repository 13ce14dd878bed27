"""Answer the coroutines that ask at about the same time with one call."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from more_itertools import chunked

Question = TypeVar("Question")
Answer = TypeVar("Answer")

_MOST_AT_ONCE = 64


class Batcher(Generic[Question, Answer]):
    """A queue that is drained once it stops growing. A lone caller is answered in the event loop's next iteration."""

    def __init__(self, answer_all: Callable[[Sequence[Question]], Sequence[Answer]]) -> None:
        self._answer_all = answer_all
        self._queue: list[tuple[Question, asyncio.Future[Answer]]] = []

    async def __call__(self, question: Question) -> Answer:
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.call_soon(self._drain, 1, 1)
        answer: asyncio.Future[Answer] = loop.create_future()
        self._queue.append((question, answer))
        return await answer

    def _drain(self, length_before_last: int, last_length: int) -> None:
        """Answer the queue, unless it has grown in the loop's last two iterations.

        A server reads a request in one iteration and starts on it in the next, and a large batch is far cheaper.
        """
        if length_before_last < len(self._queue) < _MOST_AT_ONCE:
            asyncio.get_running_loop().call_soon(self._drain, last_length, len(self._queue))
            return
        waiting = [(question, answer) for question, answer in self._queue if not answer.cancelled()]
        self._queue = []
        for batch in chunked(waiting, _MOST_AT_ONCE):
            self._answer(batch)

    def _answer(self, batch: list[tuple[Question, asyncio.Future[Answer]]]) -> None:
        """If a batch fails, each of its questions is tried alone, so that only the one at fault gets the error."""
        questions, futures = zip(*batch, strict=True)
        try:
            answers = self._answer_all(questions)
        except Exception as error:
            if len(batch) == 1:
                futures[0].set_exception(error)
            else:
                for each in batch:
                    self._answer([each])
        else:
            for future, answer in zip(futures, answers, strict=True):
                future.set_result(answer)
