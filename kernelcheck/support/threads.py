"""Work that waits on native code or on other processes, spread over the cores."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A container sees all of its host's cores, and each compiler can take several hundred MiB.
_MAX_THREADS = 8


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


def thread_map(
    function: Callable[[_Item], _Result], items: Sequence[_Item], is_worthwhile: bool = True
) -> list[_Result]:
    if not is_worthwhile:
        return [function(item) for item in items]
    results = dict(as_finished(function, items))
    return [results[index] for index in range(len(items))]


def as_finished(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> Iterator[tuple[int, _Result]]:
    """Each item's index and result. After an error or an interrupt, no more items are started.

    Unlike `concurrent.futures`, this does not then wait for those under way, which may be
    compilers with minutes to go, and it does not import `logging`.
    """
    pending = list(enumerate(items))[::-1]
    finished: queue.SimpleQueue[tuple[int, _Result] | BaseException] = queue.SimpleQueue()

    def work() -> None:
        with suppress(IndexError):
            while True:
                index, item = pending.pop()
                try:
                    finished.put((index, function(item)))
                except BaseException as error:  # noqa: BLE001 (raised again by the caller's thread)
                    finished.put(error)

    for _ in range(min(thread_count(), len(items))):
        threading.Thread(target=work, daemon=True).start()
    try:
        for _ in items:
            outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            yield outcome
    finally:
        pending.clear()
