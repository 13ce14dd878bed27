import asyncio

from suggestry.core.batching import Batcher


async def together(batcher, questions):
    return await asyncio.gather(*map(batcher, questions), return_exceptions=True)


def test_those_who_ask_together_are_answered_in_batches_and_in_order():
    sizes = []
    double = Batcher(lambda asked: sizes.append(len(asked)) or [2 * each for each in asked])
    assert asyncio.run(together(double, range(100))) == list(range(0, 200, 2))
    assert asyncio.run(double(1)) == 2
    assert sizes == [64, 36, 1]


def test_only_the_question_at_fault_gets_the_error():
    first, failed, last = asyncio.run(together(Batcher(lambda asked: [6 // each for each in asked]), [2, 0, 3]))
    assert (first, type(failed), last) == (3, ZeroDivisionError, 2)


def test_a_caller_who_has_given_up_is_left_out():
    batches = []
    echo = Batcher(lambda asked: batches.append(list(asked)) or asked)

    async def cancel_one():
        gone, waiting = (asyncio.create_task(echo(name)) for name in ("gone", "waiting"))
        await asyncio.sleep(0)
        gone.cancel()
        return await waiting

    assert asyncio.run(cancel_one()) == "waiting"
    assert batches == [["waiting"]]


def test_callers_who_keep_arriving_share_a_batch():
    sizes = []
    echo = Batcher(lambda asked: sizes.append(len(asked)) or asked)

    async def ask(iterations):
        for _ in range(iterations):
            await asyncio.sleep(0)
        return await echo(iterations)

    assert asyncio.run(together(ask, [0, 0, 1, 3, 5, 50])) == [0, 0, 1, 3, 5, 50]
    assert sizes == [5, 1]
