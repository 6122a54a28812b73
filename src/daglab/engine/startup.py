"""Start the engine: a private home first, Airflow second, daglab's patches last."""

import gc
import logging
import sys
import threading
import warnings
from functools import cache

from daglab.bridge import empty_database, home
from daglab.bridge.lazy_grammar import defer_iri_grammar
from daglab.bridge.patching import install
from daglab.core.errors import DaglabError

_MODULES_WITH_PATCHES = (
    "engine.workers.supervisor",
    "engine.workers.stdlib_patches",
    "engine.workers.execution_api",
    "bridge.discovery",
    "bridge.task_logs",
    "bridge.hooks",
    "bridge.expansion",
    "bridge.scheduler",
    "engine.speedups",
    "engine.definitions",
    "engine.dag_test",
    "engine.parse_only",
    "engine.scheduler_hooks",
    "engine.dag_processor",
    "bridge.missing",
)
_lock = threading.RLock()


def activate() -> None:
    """Make `dag.test()` work in this process. Call it before importing Airflow; calling it again is free."""
    with _lock:
        _enter_private_home()
        _load_airflow()


@cache
def _enter_private_home() -> None:
    if sys.platform == "win32":
        raise DaglabError("Airflow does not run on native Windows. Install WSL (wsl --install) and run daglab there.")
    home.unload_early_airflow()
    if "airflow" in sys.modules:
        raise DaglabError(
            "Airflow was imported before daglab, so it may be connected to your own database. Restart the kernel "
            "and run `%load_ext daglab` (in a script, `daglab.activate()`) before any import of Airflow."
        )
    try:
        folder = home.make_home()
        empty_database.copy_database(folder / "airflow.db")
    except OSError as error:
        raise DaglabError(
            f"Cannot make a private Airflow home: {error}. Free some space, or set TMPDIR to a folder you can write."
        ) from None
    home.enter(folder)


@cache
def _load_airflow() -> None:
    level, handlers, show_warning = logging.root.level, logging.root.handlers[:], warnings.showwarning
    # Importing makes a million objects that never die; collecting among them is a third of start-up.
    gc.disable()
    defer_iri_grammar()
    try:
        from airflow._shared.observability.metrics import stats

        from daglab.bridge import database, registry, task_logs
        from daglab.engine.state import EngineState

        # As in the private home's settings, which only a service's own start would apply to this side of Airflow.
        stats.initialize(factory=stats.NoStatsLogger, export_legacy_names=False)
        database.tune()
        install(*(f"daglab.{module}" for module in _MODULES_WITH_PATCHES))
        task_logs.take_over_logging()
        registry.add_bundle()
        EngineState().make_current()
    finally:
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)  # and collecting at the default 700 is a tenth of a run
        gc.enable()
        # Airflow takes these over on import, which would put its log format on every later cell.
        logging.root.setLevel(level)
        logging.root.handlers[:] = handlers
        warnings.showwarning = show_warning
