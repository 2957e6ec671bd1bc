import numpy as np
import pytest

from shardrec.kernels.tasks import (
    NUMBER,
    THREAD,
    hands_out,
    part_of,
    summing_part_of,
    summing_tasks,
    threaded,
    threads_for,
)
from shardrec.kernels.threads import cut_by_cost
from shardrec.runtime import use_threads


@threaded
def count(task, visits, threads):
    if hands_out(task):
        return
    first, last = part_of(len(visits), task)
    for i in range(first, last):
        visits[i] += 1
    threads[task[NUMBER]] = task[THREAD]


@pytest.mark.parametrize("tasks", [1, 2, 7, 300])
@pytest.mark.parametrize("threads", [1, 2])
def test_each_task_runs_once_on_a_thread_that_has_scratch(threads, tasks):
    use_threads(threads)
    visits, ran_on = np.zeros(100, int), np.full(tasks, -1)
    count(tasks, visits, ran_on)
    assert (visits == 1).all()
    assert set(ran_on) <= set(range(threads_for(tasks)))


@pytest.mark.parametrize(
    ("costs", "cuts"), [([4, 5], [0, 1, 2]), ([5, 4], [0, 1, 2]), ([1, 1, 1, 9, 0], [0, 3, 5])]
)
def test_items_are_cut_where_the_costs_are_nearest_to_equal(costs, cuts):
    assert cut_by_cost(np.cumsum([0, *costs]), 2).tolist() == cuts


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
def test_summing_tasks_cover_the_work_and_none_is_empty(threads):
    for size in range(1, 200):
        tasks = summing_tasks(threads, size)
        parts = [range(*summing_part_of(size, (n, tasks, 0, 0), threads)) for n in range(tasks)]
        assert all(parts)
        assert [at for part in parts for at in part] == list(range(size))
