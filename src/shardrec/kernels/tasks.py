"""Kernels that run on several threads, each doing its own tasks and then helping the others.

Such a kernel does one task, and begins with two lines that make its first call hand them all out:

    @threaded
    def double(task: Task, x: np.ndarray) -> None:
        if hands_out(task):
            return
        first, last = part_of(len(x), task)
        x[first:last] *= 2

    double(8, x)

`prange` would give each thread a fixed run of tasks, and would take a second longer to compile for
each kernel. Here one `prange` serves them all, so the threads are still those that torch uses.
"""

import threading
from collections.abc import Callable
from functools import cache, cached_property, wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shardrec.kernels.lanes import address_of

Task = tuple[int, int, int, int]
NUMBER, TASKS, THREAD, _TEAM = range(4)
"""No two tasks that run at one time have the same THREAD, which is below `threads_for(TASKS)`."""

TAPER = 3

_INT64 = ir.IntType(64)
_RUN_TASK = ir.FunctionType(_INT64, [_INT64] * 3)
_RUN_TEAM = ir.FunctionType(_INT64, [_INT64] * 4)


@intrinsic
def _take(_: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.inttoptr(values[0], _INT64.as_pointer())
        return builder.atomic_rmw("add", address, _INT64(1), "monotonic")

    return types.int64(types.int64), generate


@intrinsic
def _run_task(_: Any, function: Any, arguments: Any, number: Any, thread: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _RUN_TASK.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 4), generate


def _run_team(function: int, arguments: int, count: int, threads: int) -> int:
    """A thread starts on its own run of tasks, whose rows the last kernel left in its cache."""
    failures, taken = 0, np.empty((threads, 16), np.int64)  # Two cache lines apart.
    for run in range(threads):
        taken[run, 0] = count * run // threads
    for thread in numba.prange(threads):
        for turn in range(threads):
            owner = (np.int64(thread) + turn) % threads
            counter, end = address_of(taken, owner), count * (owner + 1) // threads
            number = _take(counter)
            while number < end:
                failures += _run_task(function, arguments, number, np.int64(thread))
                number = _take(counter)
    return failures


@cache
def _team() -> Any:
    return numba.cfunc("i8(i8, i8, i8, i8)", cache=True, parallel=True)(_run_team)


@intrinsic
def hands_out(_: Any, task: Any) -> Any:
    """In a kernel's first call: call that kernel again for each task, and then give true."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kernel, task = builder.function, cgutils.unpack_tuple(builder, values[0])
        is_first = builder.icmp_signed("<", task[NUMBER], _INT64(0))
        with builder.if_then(is_first):
            packed = cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, kernel.args))
            pointers = _entry_to(kernel, packed.type), packed
            entry, arguments = (builder.ptrtoint(pointer, _INT64) for pointer in pointers)
            team = builder.inttoptr(task[_TEAM], _RUN_TEAM.as_pointer())
            failures = builder.call(team, [entry, arguments, task[TASKS], task[THREAD]])
            with builder.if_then(builder.icmp_signed("!=", failures, _INT64(0))):
                context.call_conv.return_user_exc(builder, MemoryError, ("in a kernel's task",))
        return is_first

    return types.boolean(task), generate


def _entry_to(kernel: Any, packed_type: Any) -> Any:
    """A function that calls the kernel with its packed arguments, for one task on one thread."""
    entry = ir.Function(kernel.module, _RUN_TASK, f"{kernel.name}.entry")
    entry.linkage, builder = "internal", ir.IRBuilder(entry.append_basic_block())
    packed = builder.load(builder.inttoptr(entry.args[0], packed_type))
    arguments = cgutils.unpack_tuple(builder, packed, len(kernel.args))
    # Numba passes the places for a result and an exception, and then the members of the task.
    arguments[:2] = (builder.alloca(place.type.pointee) for place in kernel.args[:2])
    arguments[2 + NUMBER], arguments[2 + THREAD] = entry.args[1:]
    status = builder.call(kernel, arguments, attrs=["noinline"])
    builder.ret(builder.zext(builder.icmp_signed(">", status, status.type(0)), _INT64))
    return entry


@numba.extending.register_jitable(inline="always")
def part_of(size: int, task: Task) -> tuple[int, int]:
    """The start and the end of the task's even share."""
    return size * task[NUMBER] // task[TASKS], size * (task[NUMBER] + 1) // task[TASKS]


@numba.extending.register_jitable
def summing_tasks(threads: int, size: int) -> int:
    """For work of `size` parts whose result is rounded by its tasks, so they must not vary."""
    return TAPER * threads if threads > 1 and size >= 2 * TAPER * threads else min(threads, size)


@numba.extending.register_jitable(inline="always")
def summing_part_of(size: int, task: Task, threads: int) -> tuple[int, int]:
    """A thread's tasks are a long one and two short ones, which a faster thread can take over."""
    if task[TASKS] != TAPER * threads:
        return part_of(size, task)
    owner, part = divmod(task[NUMBER], TAPER)
    first, last = size * owner // threads, size * (owner + 1) // threads
    own, eighths = last - first, (0, 5, 7, 8)
    return first + own * eighths[part] // 8, first + own * eighths[part + 1] // 8


class _Threads(threading.local):
    """Numba keeps a count for each thread too, but takes two locks to tell it."""

    @cached_property
    def count(self) -> int:
        return numba.get_num_threads()


_threads = _Threads()


def set_threads(count: int) -> None:
    """For the kernels that this thread calls."""
    _threads.count = min(count, numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(_threads.count)


def threads_for(tasks: int) -> int:
    return min(tasks, _threads.count)


def team() -> tuple[int, int]:
    """What a kernel needs to run others on threads: their number, and the loop that starts them."""
    threads = _threads.count
    return threads, _team().address if threads > 1 else 0


@numba.extending.register_jitable
def first_call(team: tuple[int, int], tasks: int) -> tuple:
    """The task with which one kernel has another hand out so many. One thread does all as one."""
    is_shared = tasks > 1 and team[0] > 1
    return -np.int64(is_shared), tasks if is_shared else 1, min(tasks, team[0]) * is_shared, team[1]


def threaded(function: Callable[..., None]) -> Callable[..., None]:
    """The kernel is then called with a number of tasks in the place of its task."""
    kernel = numba.njit(cache=True, nogil=True, _nrt=False, error_model="numpy")(function)

    @wraps(function)
    def run(tasks: int, *arguments: Any) -> None:
        if tasks == 1:
            kernel((0, 1, 0, 0), *arguments)
        else:
            kernel((-1, tasks, threads_for(tasks), _team().address), *arguments)

    return run
