"""The order of execution, on a simulated clock that each step advances."""

import threading
from types import SimpleNamespace

import pytest

from morphlab.tasks import Progress
from morphlab.ui import scheduler as scheduler_module
from morphlab.ui.scheduler import MAX_TASKS_PER_ADDRESS, MAX_TASKS_PER_CLIENT, Scheduler, ServerBusyError

from helpers import wait_until


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(scheduler_module, "time", clock)
    return clock


def run_steps(clock, step_count, on_step=lambda index: None):
    """Take 0.1 simulated seconds per step, and return the time of completion."""
    for index in range(step_count):
        clock.now += 0.1
        on_step(index)
        yield Progress("Working", index + 1, step_count)
    return clock.now


@pytest.mark.parametrize("address", [None, "shared"])
def test_thirty_short_tasks_finish_one_after_another(clock, address):
    scheduler = Scheduler()
    tasks = [scheduler.submit(run_steps(clock, 26), address=address) for _ in range(30)]
    with scheduler:
        assert [task.future.result() for task in tasks] == pytest.approx([2.6 * count for count in range(1, 31)])


@pytest.mark.parametrize(("step_count", "max_wait"), [(1000, 0.7), (100, 0.7), (40, 4.0)])
def test_client_with_many_tasks_delays_another_by_at_most_one_of_them(clock, step_count, max_wait):
    scheduler, submitted = Scheduler(), []

    def submit_short_task(index):
        if index == 1:
            submitted.append((clock.now, scheduler.submit(run_steps(clock, 5), "other")))

    scheduler.submit(run_steps(clock, step_count, submit_short_task), "heavy")
    for _ in range(MAX_TASKS_PER_CLIENT - 1):
        scheduler.submit(run_steps(clock, step_count), "heavy")
    with pytest.raises(ServerBusyError, match="calls running"):
        scheduler.submit(run_steps(clock, 1), "heavy")
    with scheduler:
        ((start_time, task),) = wait_until(lambda: submitted)
        assert task.future.result() - start_time <= 0.5 + max_wait


def test_speculative_tasks_yield_to_other_work_and_run_newest_first(clock):
    scheduler, submitted = Scheduler(), []

    def submit_long_task(index):
        if index == 1:
            submitted.append(scheduler.submit(run_steps(clock, 100)))

    older = scheduler.submit_speculative(run_steps(clock, 5))
    newer = scheduler.submit_speculative(run_steps(clock, 5, submit_long_task))
    with scheduler:
        assert [older.future.result(), newer.future.result()] == pytest.approx([11.0, 10.5])
        assert submitted[0].future.result() == pytest.approx(10.2)


@pytest.mark.parametrize("address", [None, "shared"])
def test_backlog_on_slow_machine_is_not_preempted(clock, address):
    scheduler = Scheduler()
    tasks = [scheduler.submit(run_steps(clock, 120), address=address) for _ in range(30)]
    with scheduler:
        assert [task.future.result() for task in tasks] == pytest.approx([12 * count for count in range(1, 31)])


@pytest.mark.parametrize(("step_count", "max_wait"), [(1000, 0.7), (100, 0.7), (40, 4.0)])
def test_address_with_many_clients_has_one_queue_position_and_a_limit(clock, step_count, max_wait):
    scheduler, submitted = Scheduler(), []

    def submit_short_task(index):
        if index == 1:
            submitted.append((clock.now, scheduler.submit(run_steps(clock, 5), "other")))

    scheduler.submit(run_steps(clock, step_count, submit_short_task), address="heavy")
    for _ in range(MAX_TASKS_PER_ADDRESS - 1):
        scheduler.submit(run_steps(clock, step_count), address="heavy")
    with pytest.raises(ServerBusyError, match=f"This address has {MAX_TASKS_PER_ADDRESS} calls running"):
        scheduler.submit(run_steps(clock, 1), address="heavy")
    with scheduler:
        ((start_time, task),) = wait_until(lambda: submitted)
        assert task.future.result() - start_time <= 0.5 + max_wait


def test_ordinary_task_on_slow_machine_does_not_share_time_with_long_task(clock):
    scheduler, submitted = Scheduler(), []

    def submit_ordinary_task(index):
        if index == 100:
            submitted.append((clock.now, scheduler.submit(run_steps(clock, 120))))

    scheduler.submit(run_steps(clock, 1000, submit_ordinary_task))
    with scheduler:
        ((start_time, task),) = wait_until(lambda: submitted)
        assert (task.future.result() - start_time, task.is_background) == (pytest.approx(12), True)


def test_long_tasks_share_time_equally_by_client(clock):
    scheduler = Scheduler()
    for _ in range(8):
        scheduler.submit(run_steps(clock, 400), "heavy")
    task = scheduler.submit(run_steps(clock, 400), "other")
    with scheduler:
        assert 75 < task.future.result() < 85


def test_cancelled_task_is_closed_and_paused_task_waits(clock):
    is_closed, is_resumed = threading.Event(), threading.Event()

    def run_forever():
        try:
            while True:
                yield from run_steps(clock, 100)
        finally:
            is_closed.set()

    with Scheduler() as scheduler:
        endless_task = scheduler.submit(run_forever())
        paused_task = scheduler.submit(run_steps(clock, 1), is_paused=lambda: not is_resumed.is_set())
        wait_until(lambda: endless_task.is_background)
        assert (scheduler.call(lambda: 42), is_closed.is_set(), paused_task.progress) == (42, False, None)
        endless_task.future.cancel()
        assert is_closed.wait(30)
        is_resumed.set()
        assert paused_task.future.result(30) == clock.now
        with pytest.raises(ZeroDivisionError):
            scheduler.call(lambda: 1 / 0)
