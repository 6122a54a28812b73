"""A line that shows progress once a call has taken a few seconds, and is wiped when the call ends."""

import html
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

NO_PROGRESS = "DAGLAB_NO_PROGRESS"  # set for the build's kernels, whose outputs are stored
QUIET_SECONDS = 3
_SECONDS_BETWEEN = 0.5


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that takes the line's new text. It shows in a notebook or a terminal, and nowhere else."""
    with ExitStack() as stack:
        in_a_cell = type(sys.stdout).__module__.startswith("ipykernel")
        show = _in_a_cell() if in_a_cell else stack.enter_context(_in_a_terminal())
        next_at, is_shown = time.perf_counter() + QUIET_SECONDS, False

        def update(text: str) -> None:
            nonlocal next_at, is_shown
            if time.perf_counter() >= next_at and not os.environ.get(NO_PROGRESS):
                next_at, is_shown = time.perf_counter() + _SECONDS_BETWEEN, True
                show(text)

        try:
            yield update
        finally:
            if is_shown:
                show("")


@contextmanager
def waiting_for(what: str) -> Iterator[None]:
    """Show the seconds that a block has waited for another process. The block must print nothing."""
    ended, began = threading.Event(), time.perf_counter()
    with progress_line() as show:

        def count() -> None:
            while not ended.wait(_SECONDS_BETWEEN):
                show(f"Waiting for {what}: {time.perf_counter() - began:.0f} s")

        counter = threading.Thread(target=count, name="daglab-progress", daemon=True)
        counter.start()
        try:
            yield
        finally:
            ended.set()
            counter.join()


@contextmanager
def _in_a_terminal() -> Iterator[Callable[[str], None]]:
    """Write to a copy of standard error, because the engine redirects that to the tasks' logs."""
    with open(os.dup(2), "w") as terminal:

        def show(text: str) -> None:
            if terminal.isatty():
                print(f"\r\033[K{text}", end="", file=terminal, flush=True)

        yield show


def _in_a_cell() -> Callable[[str], None]:
    """Show HTML alone. Text that depends on timing would be saved with the notebook, and fail it under nbval."""
    from IPython.display import DisplayHandle

    handle, is_new = DisplayHandle(), True

    def show(text: str) -> None:
        nonlocal is_new
        (handle.display if is_new else handle.update)({"text/html": f"<div>{html.escape(text)}</div>"}, raw=True)
        is_new = False

    return show
