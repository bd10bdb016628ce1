"""The thread pool, in the loop IR, so that it needs nothing but POSIX threads.

A launch cuts a kernel's tasks into pieces and gives each thread a range of them, the same from
launch to launch, so data tends to stay in one core's cache. A thread that runs out takes pieces
from the others. The caller waits only for workers that have joined in: one that is asleep or
has no core delays nothing. Workers spin for a moment after each launch, then sleep.
"""

from __future__ import annotations

from typing import TypeVar

from graphc import ir
from graphc.ir.loop_builder import Builder
from graphc.ir.loops import POINTER, Procedure, Var

_Size = TypeVar("_Size", int, Var)

# The pool's words, which start as zeros apart from THREADS. Each group has a cache line.
STATE, KERNEL, ARGUMENTS, TASKS, PIECES, SCRATCH, SCRATCH_BYTES, THREADS = range(8)
# Exported code finds `graphc_launch` at LAUNCHER, so it needs threads only if its caller does.
BUSY, STARTED, LAUNCHER, STOPPING, CREATED = range(16, 21)
SLEEPERS, WORKERS = 24, 25
MUTEX, CONDITION = 32, 48
# Then, for each thread, the next piece of its range and a worker's handle.
CURSORS, HANDLES, CURSOR_WORDS = 64, 65, 16

# In sizes, the threads of the pool that a run is given.
THREAD_COUNT = ir.Symbol("threads")

# STATE holds the launch's number, whether workers may still join it, and how many are in it.
_OPEN, _LAUNCH = 1 << 31, 1 << 32
# What `graphc_launch` takes after the pool.
JOB = {
    "kernel": POINTER,
    "arguments": POINTER,
    "tasks": ir.I64,
    "pieces": ir.I64,
    "scratch": POINTER,
    "scratch_bytes": ir.I64,
}
# A worker sleeps after this many spins, some hundreds of microseconds. Spinning threads offer
# their core to others now and then, in case there are more threads than cores.
_SPINS, _SPINS_PER_YIELD = 1 << 14, 1 << 8


def pool_words(threads: _Size) -> _Size:
    return CURSORS + CURSOR_WORDS * threads


def count_threads(b: Builder, pool: Var) -> None:
    """Gives `THREAD_COUNT` its value. Exported code may have no pool."""
    b.symbols[THREAD_COUNT] = b.maximum(b.load(pool, ir.I64, THREADS, pool.differs(0)), 1)


def _atomic(pool: Var, op: str, word: ir.Size, *values: Var | int) -> Var:
    return pool.builder.atomic(op, pool.builder.address(pool, ir.I64, word), *values)


def _pthread(pool: Var, name: str, *words: int) -> None:
    b = pool.builder
    b.call(f"pthread_{name}", ir.I32, *(b.address(pool, ir.I64, word) for word in words))


def _spin(b: Builder, counter: Var) -> Var:
    spins = b.load(counter, ir.I64) + 1
    b.store(counter, 0, spins)
    b.effect("pause")
    with b.when((spins & (_SPINS_PER_YIELD - 1)).equals(0)):
        b.call("sched_yield", ir.I32)
    return spins


def _first_piece(thread: Var, pieces: Var, threads: Var) -> Var:
    return (thread * pieces + threads - 1) / threads


def _share_of_work() -> Procedure:
    b = Builder("share_of_work", {"pool": POINTER, "me": ir.I64}, straight=True)
    pool, me = b.parameters
    tasks, pieces, threads = (b.load(pool, ir.I64, word) for word in (TASKS, PIECES, THREADS))
    all_scratch = b.load(pool, POINTER, SCRATCH)
    scratch = b.address(all_scratch, ir.U8, b.symbol(me * b.load(pool, ir.I64, SCRATCH_BYTES)))
    for turn in b.loop(0, b.symbol(threads)):
        owner = b.apply("remainder", me + b.index(turn), threads)
        cursor = CURSORS + CURSOR_WORDS * b.symbol(owner)
        end = _first_piece(owner + 1, pieces, threads)
        with b.repeat():
            b.break_if(_atomic(pool, "load", cursor) >= end)
            piece = _atomic(pool, "add", cursor, 1)
            b.break_if(piece >= end)
            first, last = piece * tasks / pieces, (piece + 1) * tasks / pieces
            kernel, arguments = (b.load(pool, POINTER, word) for word in (KERNEL, ARGUMENTS))
            b.call(kernel, None, arguments, first, last, scratch)
    return b.procedure


def _worker() -> Procedure:
    b = Builder("worker", {"pool": POINTER}, POINTER, straight=True)
    (pool,) = b.parameters
    room, last_launch, counter = b.local(), b.local(), b.local()
    b.effect("set_float_mode", room, b.emit("get_float_mode", ir.I64, 1, room), attribute=True)
    me = _atomic(pool, "add", WORKERS, 1) + 1
    b.store(last_launch, 0, b.index(0))
    b.store(counter, 0, b.index(0))
    with b.repeat():
        state = _atomic(pool, "load", STATE)
        launch = state >> 32
        with b.when(launch.differs(b.load(last_launch, ir.I64))):
            b.store(counter, 0, b.index(0))
            with b.when((state & _OPEN).equals(0)):
                b.leave_if(_atomic(pool, "load", STOPPING).differs(0), 0)
                b.store(last_launch, 0, launch)
            with (
                b.otherwise(),
                b.when(_atomic(pool, "compare_exchange", STATE, state, state + 1).equals(state)),
            ):
                b.call("share_of_work", None, pool, me)
                _atomic(pool, "sub", STATE, 1)
                b.store(last_launch, 0, launch)
        with b.otherwise(), b.when(_spin(b, counter) > _SPINS):
            _pthread(pool, "mutex_lock", MUTEX)
            _atomic(pool, "add", SLEEPERS, 1)
            with b.when((_atomic(pool, "load", STATE) >> 32).equals(launch)):
                _pthread(pool, "cond_wait", CONDITION, MUTEX)
            _pthread(pool, "mutex_unlock", MUTEX)
    return b.procedure


def _start_workers(b: Builder, pool: Var, threads: Var) -> None:
    """A thread that cannot be started is no loss but in speed: the others take its pieces."""
    null = b.constant(0, POINTER)
    for name, word in [("mutex", MUTEX), ("cond", CONDITION)]:
        b.call(f"pthread_{name}_init", ir.I32, b.address(pool, ir.I64, word), null)
    for _ in b.loop(1, b.symbol(threads)):
        created = b.load(pool, ir.I64, CREATED)
        handle = b.address(pool, ir.I64, HANDLES + CURSOR_WORDS * b.symbol(created))
        worker = b.global_address("worker", is_procedure=True)
        error = b.call("pthread_create", ir.I32, handle, null, worker, pool)
        b.store(pool, CREATED, created + error.equals(0).convert(ir.I64))
    b.store(pool, STARTED, b.index(1))


def _wake_workers(b: Builder, pool: Var) -> None:
    with b.when(_atomic(pool, "load", SLEEPERS).differs(0)):
        _pthread(pool, "mutex_lock", MUTEX)
        _atomic(pool, "xchg", SLEEPERS, 0)
        _pthread(pool, "cond_broadcast", CONDITION)
        _pthread(pool, "mutex_unlock", MUTEX)


def create(b: Builder, pool: Var, threads: Var) -> None:
    """Make a running pool out of any memory."""
    for word in b.loop(0, b.symbol(pool_words(threads))):
        b.store(pool, word, b.index(0))
    b.store(pool, THREADS, threads)
    b.store(pool, LAUNCHER, b.global_address("graphc_launch", is_procedure=True))
    _start_workers(b, pool, threads)


def destroy(b: Builder, pool: Var) -> None:
    """Workers see a launch that they cannot join, and then that they must stop."""
    _atomic(pool, "xchg", STOPPING, 1)
    _atomic(pool, "add", STATE, _LAUNCH)
    _wake_workers(b, pool)
    for worker in b.loop(0, b.symbol(b.load(pool, ir.I64, CREATED))):
        handle = b.load(pool, POINTER, HANDLES + CURSOR_WORDS * worker)
        b.call("pthread_join", ir.I32, handle, b.constant(0, POINTER))
    _pthread(pool, "cond_destroy", CONDITION)
    _pthread(pool, "mutex_destroy", MUTEX)


def _launch(exported: bool) -> Procedure:
    b = Builder("graphc_launch", {"pool": POINTER, **JOB}, exported=exported, straight=True)
    pool, kernel, arguments, tasks, pieces, scratch, _ = b.parameters

    def run_alone_if(condition: Var) -> None:
        with b.when(condition):
            b.call(kernel, None, arguments, 0, tasks, scratch)
            b.leave()

    run_alone_if(pieces <= 1)
    run_alone_if(_atomic(pool, "xchg", BUSY, 1).differs(0))
    threads = b.load(pool, ir.I64, THREADS)
    with b.when(b.load(pool, ir.I64, STARTED).equals(0)):
        _start_workers(b, pool, threads)
    for thread in b.loop(0, b.symbol(threads)):
        first = _first_piece(b.index(thread), pieces, threads)
        b.store(pool, CURSORS + CURSOR_WORDS * thread, first)
    for word, value in enumerate(b.parameters[1:], KERNEL):
        b.store(pool, word, value)
    _atomic(pool, "add", STATE, _LAUNCH + _OPEN)
    _wake_workers(b, pool)
    b.call("share_of_work", None, pool, 0)
    _atomic(pool, "sub", STATE, _OPEN)
    counter = b.local()
    b.store(counter, 0, b.index(0))
    with b.repeat():
        b.break_if((_atomic(pool, "load", STATE) & (_OPEN - 1)).equals(0))
        _spin(b, counter)
    _atomic(pool, "xchg", BUSY, 0)
    return b.procedure


def procedures(exported: bool = True) -> list[Procedure]:
    return [_share_of_work(), _worker(), _launch(exported)]
