import contextlib
import multiprocessing
import socket
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given, settings

from dtbdd.errors import UsageError
from dtbdd.running import cluster
from dtbdd.running.budget import Budget, OutOfBudget
from dtbdd.running.cluster import cluster_executor
from ensembles.search import executor_search, maximise, satisfy
from tests.ensembles.search.sums import Steps, hard_sums, maximum, small_sums
from tests.ensembles.search.test_satisfy import boxes, wanted


@pytest.fixture(scope="module")
def hard():
    sums = hard_sums(70)
    bounds = maximise(sums, Budget(), jobs=1)
    assert bounds.lower == bounds.upper
    return sums, bounds.upper


@pytest.fixture
def brief_tasks(monkeypatch):
    monkeypatch.setattr(executor_search, "TASK_SECONDS", 0.001)
    monkeypatch.setattr(executor_search, "BYTES_PER_SECOND", 2**60)  # Or a fast machine needs only a task or two.
    monkeypatch.setattr(executor_search, "FEWEST_NODES", 2)
    monkeypatch.setattr(executor_search, "PATIENCE", 10**6)


class Unreliable(Executor):
    """Runs tasks on the spot, but every `period`th one meets its fate instead."""

    def __init__(self, fate, period):
        self.fate, self.period, self.tasks = fate, period, 0

    def submit(self, function, *args):
        future = Future()
        self.tasks += 1
        if self.tasks % self.period:
            future.set_result(function(*args))
        elif self.fate == "refused":
            raise RuntimeError("cannot schedule new futures after shutdown")
        elif self.fate == "failed":
            future.set_exception(OSError("the worker died"))
        elif self.fate == "cancelled":
            future.cancel()
        return future


@settings(max_examples=25)
@given(small_sums(["votes", "dyadic"]))
def test_an_executor_finds_the_maximum(unaided, brief_tasks, sums):
    truth = maximum(sums)
    with ThreadPoolExecutor(2) as pool:
        assert maximise(sums, Budget(), jobs=pool)[:2] == (truth, truth)
        for steps in range(4):
            bounds = maximise(sums, Steps(steps), jobs=pool)
            assert bounds.lower <= truth <= bounds.upper


@settings(max_examples=15)
@given(small_sums(["votes", "dyadic"]))
def test_any_jobs_list_every_box_or_say_that_they_ran_out(unaided, brief_tasks, sums):
    truth = wanted(sums)
    for jobs in 3, Unreliable("failed", 3):
        assert set(boxes(sums, list(satisfy(sums, Budget(), jobs)))) == truth
        for steps in 0, 2, 10:
            with contextlib.suppress(OutOfBudget):
                assert set(boxes(sums, list(satisfy(sums, Steps(steps), jobs)))) == truth


@pytest.mark.parametrize("jobs", [2, 5, None])
def test_threads_agree_with_one(hard, jobs):
    sums, truth = hard
    assert maximise(sums, Budget(), jobs=jobs)[:2] == (truth, truth)


def test_processes_agree_with_one_thread(hard):
    sums, truth = hard
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert maximise(sums, Budget(), jobs=pool)[:2] == (truth, truth)


@pytest.mark.parametrize("period", [1, 3])
@pytest.mark.parametrize("fate", ["refused", "failed", "cancelled", "silent"])
def test_lost_tasks_are_redone(hard, brief_tasks, monkeypatch, caplog, fate, period):
    sums, truth = hard
    monkeypatch.setattr(executor_search, "PATIENCE", 20 if fate == "silent" else 10**6)
    assert maximise(sums, Budget(), jobs=Unreliable(fate, period))[:2] == (truth, truth)
    assert ("goes on in this process" in caplog.text) == (period == 1 or fate == "silent")


def test_a_task_that_never_returns_keeps_the_bounds_apart(hard, brief_tasks):
    sums, truth = hard
    bounds = maximise(sums, Budget(0.3), jobs=Unreliable("silent", 2))
    assert bounds.lower <= truth < bounds.upper


def test_a_dask_cluster_survives_the_loss_of_a_worker(hard, brief_tasks, caplog):
    distributed = pytest.importorskip("distributed")
    sums, truth = hard
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as local, cluster_executor(local.scheduler_address) as executor:
        killed = []

        def kill_a_busy_worker(engine, lower, upper):
            for name, nanny in list(local.workers.items()):
                state = local.scheduler.workers.get(nanny.worker_address)
                if not killed and lower < upper and state is not None and state.processing:
                    killed.append(name)
                    nanny.process.process._process.kill()

        assert maximise(sums, Budget(300, kill_a_busy_worker), jobs=executor)[:2] == (truth, truth)
        assert killed
        assert "goes on in this process" not in caplog.text


def test_an_absent_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(UsageError, match=address):
            cluster_executor(address)


def test_an_empty_address_is_refused():
    with pytest.raises(UsageError, match="address"):
        cluster_executor(" ")
