import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from hubsync.runtime import queue as module
from hubsync.runtime.backoff import delay
from hubsync.runtime.queue import Lane, Timers, WorkQueue
from tests.support import eventually_async


@asynccontextmanager
async def running(queue):
    task = asyncio.create_task(queue.run())
    yield
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def settle():
    for _ in range(100):
        await asyncio.sleep(0)


def gated():
    """Work that ends only when told to, and a way to end so much of it and count what is then running."""
    gate, busy = asyncio.Semaphore(0), set()

    async def work(key):
        busy.add(key)
        await gate.acquire()
        busy.remove(key)

    async def finish(count):
        for _ in range(count):
            gate.release()
        await settle()
        return len(busy)

    return work, finish


async def test_keys_run_once_in_the_order_of_their_best_lane():
    done = []

    async def work(key):
        done.append(key)

    queue = WorkQueue(work, concurrency=1)
    for key, lane in [
        ("a", "BULK"),
        ("b", "BULK"),
        ("c", "RETRY"),
        ("c", "URGENT"),
        ("c", "BULK"),
        ("a", "BULK"),
    ]:
        queue.add(key, Lane[lane])
    assert len(queue) == 3
    async with running(queue):
        await settle()
    assert (done, len(queue)) == (["c", "a", "b"], 0)


@pytest.mark.parametrize("seed", range(8))
async def test_no_add_is_lost_and_no_key_runs_twice_at_once(seed):
    chance, dirty, busy = random.Random(seed), set(), set()

    async def work(key):
        assert key not in busy
        assert key in dirty
        busy.add(key)
        dirty.remove(key)
        for _ in range(chance.randrange(5)):
            await asyncio.sleep(0)
        busy.remove(key)

    queue = WorkQueue(work, concurrency=seed * 3 + 1, congested=lambda: chance.random() < 0.3)
    async with running(queue):
        for _ in range(2000):
            dirty.add(key := chance.randrange(40))
            queue.add(key, chance.choice(list(Lane)))
            if chance.random() < 0.3:
                await asyncio.sleep(0)
        await eventually_async(lambda: len(queue), 0)
    assert not dirty


async def test_stuck_retries_and_a_backlog_leave_room_for_an_urgent_key():
    started = Counter()

    async def work(key):
        started[key[0]] += 1
        await asyncio.Event().wait()

    queue = WorkQueue(work, concurrency=32)
    async with running(queue):
        for lane in (Lane.RETRY, Lane.BULK, Lane.URGENT):
            for number in range(100):
                queue.add((lane, number), lane)
            await settle()
    assert started == {Lane.RETRY: 4, Lane.BULK: 24, Lane.URGENT: 4}
    assert len(queue) == 300


async def test_a_backlog_gives_way_to_live_work_and_then_takes_its_workers_back(monkeypatch):
    now = 0
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    work, finish = gated()

    queue = WorkQueue(work, concurrency=32)
    for key in range(500):
        queue.add(key, Lane.BULK)
    async with running(queue):
        assert await finish(0) == 28
        queue.add("edit", Lane.URGENT)
        assert await finish(40) == 4
        now = 60
        assert await finish(1) == 28


async def test_concurrency_shrinks_under_congestion_and_grows_back(monkeypatch):
    monkeypatch.setattr(module, "_HALVING_SECONDS", 0)
    work, finish = gated()
    congested = True

    queue = WorkQueue(work, concurrency=32, congested=lambda: congested)
    for key in range(500):
        queue.add(key, Lane.URGENT)
    async with running(queue):
        assert await finish(0) == 32
        assert await finish(40) == 3
        congested = False
        assert await finish(40) == 32


async def test_an_error_in_the_work_ends_the_run():
    async def work(key):
        raise LookupError(key)

    queue = WorkQueue(work)
    queue.add("a", Lane.BULK)
    with pytest.raises(LookupError):
        await queue.run()


async def test_a_timer_keeps_the_earlier_time_and_can_be_forgotten():
    fired = []
    timers = Timers(fired.append)
    for key, seconds in [("a", 500), ("a", 0.02), ("b", 0), ("b", 500), ("c", 0), ("d", 500)]:
        timers.after(key, seconds)
    timers.forget("c")
    await eventually_async(lambda: sorted(fired), ["a", "b"])
    assert [key for key in "abcd" if timers.pending(key)] == ["d"]
    timers.close()
    assert not timers.pending("d")


async def test_each_key_backs_off_on_its_own_until_forgotten(monkeypatch):
    attempts = []
    monkeypatch.setattr(module, "delay", lambda attempt: attempts.append(attempt) or 500)
    timers = Timers(print)
    for key in "aaba":
        timers.retry(key)
    timers.forget("a")
    timers.retry("a")
    timers.close()
    assert attempts == [0, 1, 0, 2, 0]


def test_delays_double_vary_and_never_pass_their_cap():
    for attempt, most in [(0, 0.25), (3, 2), (9, 60), (10**6, 60)]:
        delays = {delay(attempt) for _ in range(20)}
        assert len(delays) > 1
        assert all(most / 2 <= each <= most for each in delays)
