"""Work in lockstep behaves as if it were simply awaited."""

import asyncio

import pytest

from suggestry.recommend.lockstep import Batched, in_lockstep, take_turns


def together(*works):
    async def gathered():
        return await asyncio.gather(*map(in_lockstep, works), return_exceptions=True)

    return asyncio.run(gathered())


def test_all_take_a_stage_before_any_goes_on_and_a_failure_is_ones_own():
    taken = []

    async def work(divisor):
        for stage in "ab":
            taken.append((stage, divisor))
            await take_turns()
        return 6 / divisor

    first, failed, last = together(work(2), work(0), work(3))
    assert (first, type(failed), last) == (3, ZeroDivisionError, 2)
    assert taken == [("a", 2), ("a", 0), ("a", 3), ("b", 2), ("b", 0), ("b", 3)]


def test_work_that_waits_holds_nobody_up_and_meets_its_own_timeout():
    ended = []

    async def work(name, seconds):
        try:
            async with asyncio.timeout(0.05):
                await asyncio.sleep(seconds)
        except TimeoutError:
            name += " gave up"
        await take_turns()
        ended.append(name)
        return await asyncio.to_thread(len, name)

    assert together(work("slow", 60), work("quick", 0)) == [12, 5]
    assert ended == ["quick", "slow gave up"]


@pytest.mark.parametrize("rounds", range(1, 9))
def test_it_can_be_cancelled_at_any_moment(rounds):
    seen = []

    async def work():
        try:
            await asyncio.sleep(60)
        except BaseException as error:
            seen.append(type(error))
            raise

    async def cancel():
        doomed, other = (asyncio.create_task(in_lockstep(each)) for each in (work(), asyncio.sleep(0, "served")))
        for _ in range(rounds):
            await asyncio.sleep(0)
        doomed.cancel()
        return await asyncio.gather(doomed, other, return_exceptions=True)

    doomed, other = asyncio.run(cancel())
    assert (type(doomed), other) == (asyncio.CancelledError, "served")
    assert seen in ([], [asyncio.CancelledError])


def test_a_batched_call_is_made_once_a_turn_and_after_all_have_asked():
    calls = []
    doubled = Batched(lambda asked: calls.append(list(asked)) or [2 * each for each in asked])

    async def twice(number):
        return await doubled(await doubled(number))

    assert together(*map(twice, range(100))) == [4 * number for number in range(100)]
    assert [len(each) for each in calls] == [64, 64, 36, 36]
    assert asyncio.run(twice(1)) == 4


def test_a_batched_call_fails_only_for_the_one_at_fault(caplog):
    share = Batched(lambda asked: [6 // each for each in asked])
    first, failed, last = together(share(2), share(0), share(3))
    assert (first, type(failed), last) == (3, ZeroDivisionError, 2)
    assert caplog.messages == ["A batch of requests failed, so each is answered alone: ZeroDivisionError"]
