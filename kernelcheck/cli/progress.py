"""A progress bar, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def progress_bar(
    work: str = "compiling", unit: str = "run"
) -> Iterator[Callable[[int, int], None] | None]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    with ExitStack() as stack:
        bar = None

        def report(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:
                from tqdm import tqdm

                bar = stack.enter_context(tqdm(desc=work, total=total, unit=unit, leave=False))
            bar.update(done - bar.n)

        yield report
