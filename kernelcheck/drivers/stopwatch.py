"""Time launches the same way under either driver."""

from collections.abc import Callable
from time import perf_counter

_BATCHES = 5
_BATCH_SECONDS = 0.02
_MAX_RUNS_IN_A_BATCH = 200


def seconds_per_run(launch: Callable[[], None], wait: Callable[[], object]) -> float:
    """The best of several batches, since whatever else the machine does can only add time."""

    def batch(runs: int) -> float:
        start = perf_counter()
        for _ in range(runs):
            launch()
        wait()
        return (perf_counter() - start) / runs

    batch(1)  # A driver may finish compiling at the first launch.
    runs = max(1, min(int(_BATCH_SECONDS / batch(1)), _MAX_RUNS_IN_A_BATCH))
    return min(batch(runs) for _ in range(_BATCHES))
