"""`%load_ext daglab`: start the engine, and show runs and DAGs that are a cell's value."""

import ast
import atexit
import threading
from contextlib import suppress
from typing import Any

import daglab
from daglab.bridge.patching import install
from daglab.core import courses
from daglab.engine.startup import activate
from daglab.exercises.front_end import remember
from daglab.record.run import ATTRIBUTE, record_of

_IDLE_SECONDS = 0.5
_EXIT_WAIT_SECONDS = 10


def load_ipython_extension(shell: Any) -> None:
    courses.use(None)
    in_a_cell = shell.displayhook.exec_result is not None
    if in_a_cell:
        activate()  # the cell's next line may import Airflow
    if not hasattr(shell, "_daglab"):
        shell._daglab = _Background(shell, in_a_cell)
        install("daglab.notebook.tracebacks")
        vars(shell).pop("_showtraceback", None)  # ipykernel has bound the unpatched method to the shell
        shell.user_ns.setdefault("daglab", daglab)
        shell.events.register("pre_run_cell", remember)
        shell.display_formatter.mimebundle_formatter.for_type_by_name("airflow.models.dagrun", "DagRun", _show_run)
        shell.display_formatter.mimebundle_formatter.for_type_by_name("daglab.record.run", "Run", _show_run)
        shell.display_formatter.mimebundle_formatter.for_type_by_name("airflow.sdk.definitions.dag", "DAG", _show_dag)
        shell.display_formatter.mimebundle_formatter.for_type_by_name("daglab.record.period", "Period", _show_period)


class _Background:
    """Loads and warms the engine in a thread while no cell runs. A cell waits for it, as it changes global state."""

    def __init__(self, shell: Any, in_a_cell: bool) -> None:
        self._shell = shell
        self._turn = threading.Lock()
        self._idle = threading.Event()
        self._cells = 0
        self._interrupted = False
        if not in_a_cell:
            self._idle.set()
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)
        shell.ast_transformers.append(self)
        threading.Thread(target=self._prepare, name="daglab-warm-up", daemon=True).start()

    def _prepare(self) -> None:
        with suppress(Exception):  # the first cell meets the same fault, where it can be shown
            with self._turn:
                activate()
                # Registered last, so it runs before Airflow closes the database, which crashes a thread that uses it.
                atexit.register(self._turn.acquire, timeout=_EXIT_WAIT_SECONDS)
            while not self._warm_up_if_idle():
                pass

    def _warm_up_if_idle(self) -> bool:
        self._idle.wait()
        cells = self._cells
        threading.Event().wait(_IDLE_SECONDS)
        with self._turn:
            if cells != self._cells or not self._idle.is_set():
                return False
            from daglab.engine.scratch import warm_up
            from daglab.engine.state import EngineState

            if not EngineState.current.journal:  # or a real run has done it
                _show_run(warm_up())
            return True

    def _before_cell(self, _info: Any) -> None:
        # A lesson's own `%load_ext daglab` then prints nothing in a kernel that came with it loaded.
        self._shell.extension_manager.loaded.discard("daglab")
        self._idle.clear()
        self._cells += 1
        try:
            with self._turn:
                activate()
            if hasattr(self._shell, "kernel"):
                # If the warm-up had sys.stdout when this cell arrived, its prints would appear under the cell before.
                self._shell.set_parent(self._shell.get_parent())
            from daglab.engine.state import EngineState

            EngineState.current.new_cell()
        except KeyboardInterrupt:
            self._interrupted = True  # raised from here, IPython would print it and run the cell all the same

    def visit(self, cell: ast.Module) -> ast.Module:
        """End a cell that was interrupted as it waited. IPython passes the code of each cell through this."""
        return ast.parse("raise KeyboardInterrupt") if self._interrupted else cell

    def _after_cell(self, _result: Any) -> None:
        self._interrupted = False
        self._idle.set()


def _show_run(run: Any) -> dict[str, Any] | None:
    from daglab.draw.picture import bundle

    is_bare_row = type(run).__name__ == "DagRun" and not hasattr(run, ATTRIBUTE)
    return None if is_bare_row else bundle(record_of(run))


def _show_period(period: Any) -> dict[str, Any]:
    from daglab.draw.markup import folded
    from daglab.draw.periods import by_date
    from daglab.draw.why import why

    grid, reasons = by_date(period), why(period)
    if not period.roots:
        return {"text/plain": f"{grid.text}\n{reasons.text}".rstrip(), "text/html": grid.html + reasons.html}
    return {"text/plain": grid.text, "text/html": grid.html + (reasons.text and folded("Why these runs", reasons.html))}


def _show_dag(dag: Any) -> dict[str, Any]:
    from daglab.bridge.graphs import graph_of
    from daglab.draw.picture import bundle

    return bundle(graph_of(dag))
