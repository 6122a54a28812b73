"""The calls that need Airflow. Importing this starts the engine."""

import sys
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from daglab.engine.startup import activate

activate()

from airflow.models.dagrun import DagRun
from airflow.sdk import DAG

from daglab.bridge import settings
from daglab.bridge.graphs import graph_of
from daglab.bridge.settings import set_connection as set_connection
from daglab.bridge.settings import set_pool as set_pool
from daglab.bridge.settings import set_variable as set_variable
from daglab.core.progress import progress_line, waiting_for
from daglab.draw import picture
from daglab.draw.display import Rows, View, rows
from daglab.engine import dag_test, operating, schedules
from daglab.engine.dag_test import print_problems
from daglab.engine.operating import pause as pause
from daglab.engine.operating import reset as reset
from daglab.engine.state import EngineState
from daglab.exercises.feedback import Output
from daglab.explain import stub_notes
from daglab.puzzles import calls
from daglab.record.period import Period
from daglab.record.run import Run

if TYPE_CHECKING:
    from daglab.real.standalone import Standalone


def clear(run: object, task_id: str, map_index: int | None = None, downstream: bool = False) -> DagRun:
    """Clear a task, or one index of it, and resume the same run. With `downstream`, clear what follows too."""
    return print_problems(operating.clear(run, task_id, map_index, downstream))


def answer(
    run: object, task_id: str, *options: str, map_index: int | None = None, params: dict[str, Any] | None = None
) -> DagRun:
    """Answer a human-in-the-loop task, in this run or one that it caused, and go on."""
    return print_problems(operating.answer(run, task_id, options, map_index, params or {}))


def unpause(dag: DAG | str) -> DagRun | None:
    """Unpause a DAG and run what was queued. Returns the latest run that you had started and that this moved."""
    resumed = [print_problems(run) for run in operating.unpause(dag)]
    return resumed[-1] if resumed else None


def let_pass(length: timedelta, *dags: DAG | str, start: datetime | None = None, callbacks: bool = False) -> Period:
    """Let so much virtual time pass, in which Airflow makes these DAGs' scheduled runs, and runs all that they cause.

    The DAGs are switched on at `start`. That defaults to now, or to where this cell's last call left them.
    """
    with progress_line() as progress:
        return _with_stub_notes(schedules.let_pass(length, dags, start, callbacks, progress))


def backfill(
    dag: DAG | str,
    from_date: datetime,
    to_date: datetime,
    *,
    max_active_runs: int = 10,
    reprocess: Literal["none", "failed", "completed"] = "none",
    backwards: bool = False,
    run_conf: dict[str, Any] | None = None,
    callbacks: bool = False,
) -> Period:
    """As `airflow backfill create`: a run for each logical date of the schedule in that range, both ends included."""
    options = {"max_active_runs": max_active_runs, "reprocess": reprocess, "backwards": backwards, "run_conf": run_conf}
    with progress_line() as progress:
        return _with_stub_notes(schedules.backfill(dag, from_date, to_date, options, callbacks, progress))


def runs_of(*dags: DAG | str) -> Period:
    """These DAGs' runs as they stand now, with those that caused them and those that they caused."""
    return schedules.period_of(dags)


def sql(query: str, **params: Any) -> Rows:
    """Read the metadata database. Write `:name` in the query and pass `name=value`."""
    return rows(*settings.read(query, params))


def side_by_side(*runs_or_dags: object) -> View:
    """Show runs or DAGs next to each other. Those that do not fit go on the next line."""
    return picture.side_by_side(*(graph_of(shown) if isinstance(shown, DAG) else shown for shown in runs_or_dags))


def practice(subject: str | None = None, level: int | str | None = None, seed: int | str | None = None) -> Output:
    """Show a generated DAG whose outcome you predict. The same arguments with a `seed` give the same puzzle.

    `subject` is "mapping", "branching" or "across", and `level` is 1 to 3. What you leave out follows your progress.
    """
    return calls.practice(subject, level, seed)


def practice_answer(
    puzzle: str, *answers: str | int, subject: str | None = None, level: int | str | None = None, **clicked: str
) -> Output:
    """Judge your answers to a puzzle, given in the order of its questions. Its form sends them as `q1`, `q2`, ..."""
    return calls.judge(puzzle, (*answers, *(clicked[name] for name in sorted(clicked))), subject, level)


def on_scheduler(
    dag: DAG | str,
    *,
    run_conf: dict[str, Any] | None = None,
    logical_date: datetime | None = None,
    slots: int = 8,
    timeout: float = 300,
) -> Run:
    """Run a DAG, and all that it causes, on a real scheduler with `slots` worker slots, in real time.

    Each call starts from an empty history, with the Variables, Connections and pools that are set in the notebook.
    It returns when the runs have ended, when they are deadlocked, or after `timeout` seconds.
    """
    from daglab.real import packing, scratch_airflow

    EngineState.current.stubs.refuse_elsewhere(dag)
    dag_test.check_arguments(logical_date, run_conf=run_conf)
    job = packing.job_for(EngineState.current.registry, dag, run_conf, logical_date, slots, timeout)
    with waiting_for("the real scheduler"):
        run = scratch_airflow.submit(job)
    return print_problems(run)


def prepare_scheduler() -> None:
    """Start the real Airflow behind `on_scheduler` in the background, so that its first run starts sooner."""
    from daglab.real import scratch_airflow

    scratch_airflow.start()


def start_airflow(dag: DAG | str, *, slots: int = 8) -> "Standalone":
    """Start a whole Airflow, with its web UI and REST API, on a DAG and those that it starts. They are paused.

    The result has its `url`, `user` and `password`. It runs until its `stop()`, the next call, or the kernel's end.
    """
    from daglab.real import packing, standalone

    EngineState.current.stubs.refuse_elsewhere(dag)
    job = packing.job_for(EngineState.current.registry, dag, None, None, slots, standalone.PARSE_SECONDS)
    with waiting_for("Airflow to start"):
        return standalone.start(job)


def _with_stub_notes(period: Period) -> Period:
    """Print what a period's runs did not send, since its grid has no room for that."""
    for note in stub_notes.of_runs(period.roots):
        print(f"daglab: {note}", file=sys.stderr)
    return period
