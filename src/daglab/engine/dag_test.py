"""`dag.test()`: create a run, hand it to the scheduler loop, and return it with its record."""

import asyncio
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from re import Pattern
from typing import Any, TypeVar
from unittest.mock import MagicMock, patch

from airflow._shared.timezones.timezone import coerce_datetime
from airflow.models.asset import AssetEvent
from airflow.models.dagrun import DagRun
from airflow.sdk import DAG
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.execution_time.supervisor import set_supervisor_comms
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from daglab.bridge import delete_runs, task_logs
from daglab.bridge.build_record import read_run
from daglab.bridge.causation import EndlessRuns
from daglab.bridge.database import find_run, transaction
from daglab.bridge.patching import around
from daglab.bridge.registry import set_paused
from daglab.core.errors import DaglabError
from daglab.core.progress import progress_line
from daglab.engine import dag_files, outbox
from daglab.engine.parse_only import is_parsing_only
from daglab.engine.parse_timer import ParseTimer
from daglab.engine.scheduler_loop import Progress, SchedulerLoop
from daglab.engine.state import EngineState
from daglab.engine.time.clock import CLOCK
from daglab.engine.time.eventloop import RunningLoop
from daglab.engine.wakeups import NEVER
from daglab.engine.workers import interrupts
from daglab.explain import stub_notes
from daglab.explain.report import problems
from daglab.record.journal import RunKey, RunNotes
from daglab.record.run import ATTRIBUTE, Run, record_of

T = TypeVar("T")
_busy = threading.Lock()


@around("airflow.sdk:DAG.test")
def test(_stock: Any, dag: DAG, *args: Any, **kwargs: Any) -> DagRun:
    """Run a DAG in the engine. Airflow's own test() has no scheduler, starts no other DAG and waits in real time."""
    if is_parsing_only():
        return MagicMock()
    tested = EngineState.current.cell.tested
    with progress_line() as progress:
        run = run_dag(dag, *args, keep_history=tested.get(dag.dag_id) is dag, progress=progress, **kwargs)
    tested[dag.dag_id] = dag
    return print_problems(run)


def print_problems(run: T) -> T:
    """Print what failed or is stuck in a run, which would go unseen if the run is assigned to a name."""
    if text := problems(record_of(run)):
        print(text, file=sys.stderr)
    for note in stub_notes.missing_indexes([record_of(run)]):
        print(f"daglab: {note}", file=sys.stderr)
    return run


def run_quietly(dag: DAG, **arguments: Any) -> Run:
    """Run a DAG as `run_dag` does, and return the run's record."""
    return record_of(run_dag(dag, **arguments))


def run_dag(
    dag: DAG,
    run_after: datetime | None = None,
    logical_date: Any = NOTSET,
    run_conf: dict[str, Any] | None = None,
    conn_file_path: str | None = None,
    variable_file_path: str | None = None,
    use_executor: bool = False,
    mark_success_pattern: Pattern[str] | str | None = None,
    *,
    callbacks: bool = False,
    keep_history: bool = False,
    progress: Progress | None = None,
) -> DagRun:
    """Create a manual run and take it, with all that it causes, as far as it can go.

    The positional arguments are those of Airflow's `DAG.test`. `use_executor` has no effect, because an executor's
    processes could not import a cell. A run with stubs calls callbacks only with `callbacks`.
    Without `keep_history`, the DAG's earlier runs are deleted first.
    """
    check_arguments(logical_date, run_after, run_conf)
    state = EngineState.current
    _follow_a_clock_set_back()
    start = max(datetime.now(UTC), state.cell.left_at) if keep_history else datetime.now(UTC)
    with engine(start, [dag], callbacks), _secrets_from(conn_file_path, variable_file_path):
        state.free_slots()
        if not keep_history:
            state.forget(state.journal.of_dag(dag.dag_id))
        state.registry.store_all(dag)
        CLOCK.advance_to(_after_the_last_asset_event())
        logical_date = CLOCK.now() if logical_date is NOTSET else logical_date
        key = _create_run(dag, coerce_datetime(logical_date), coerce_datetime(run_after or CLOCK.now()), run_conf)
        state.journal[key] = RunNotes(state.registry.stored[dag.dag_id].graph, mark_success=mark_success_pattern)
        with _unpaused(dag.dag_id):
            drive([key], [dag], progress=progress)
        state.cell.left_at = CLOCK.now() + timedelta(seconds=1)
        return _with_record(key)


def _create_run(dag: DAG, logical_date: Any, run_after: Any, conf: dict[str, Any] | None) -> RunKey:
    """Create the run as Airflow's own test() does: it replaces one with the same date, and starts at once."""
    state = EngineState.current
    run_id = DagRun.generate_run_id(run_type=DagRunType.MANUAL, logical_date=logical_date, run_after=run_after)
    state.forget(delete_runs.clashing_with(RunKey(dag.dag_id, run_id), logical_date))
    with transaction() as session:
        serialized = state.registry.dag_bag.get_latest_version_of_dag(dag.dag_id, session=session)
        assert serialized
        run = serialized.create_dagrun(
            run_id=run_id,
            logical_date=logical_date,
            data_interval=logical_date and serialized.timetable.infer_manual_data_interval(run_after=logical_date),
            run_after=run_after,
            conf=conf,
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.TEST,
            state=DagRunState.QUEUED,  # for a deadline that counts from the time at which the run was queued
            session=session,
        )
        run.set_state(DagRunState.RUNNING)
    return RunKey(dag.dag_id, run_id)


def _secrets_from(connections: str | None, variables: str | None) -> AbstractContextManager[object]:
    """Have Airflow read Connections and Variables from the files that were given to `test()`."""
    if not (connections or variables):
        return nullcontext()
    backend = "airflow.secrets.local_filesystem.LocalFilesystemBackend"
    files = json.dumps({"connections_file_path": connections, "variables_file_path": variables}, default=str)
    return patch.dict(os.environ, AIRFLOW__SECRETS__BACKEND=backend, AIRFLOW__SECRETS__BACKEND_KWARGS=files)


def records() -> list[Run]:
    """Return the records of the runs that no other run caused, oldest first."""
    return [record_of(_with_record(key)) for key, notes in EngineState.current.journal.items() if not notes.parent]


def resume(key: RunKey, change: Callable[[], None]) -> DagRun:
    """Apply `change` one second after a run stopped, then continue its root run and all the runs that it caused."""
    registry, journal = EngineState.current.registry, EngineState.current.journal
    root = journal.lineage(key)[-1]
    roots = [sibling for sibling in journal[root].sibling_runs if sibling in journal] or [root]
    dag_ids = dict.fromkeys(member.dag_id for member in journal.family(root))
    dags = [registry.defined[dag_id] for dag_id in dag_ids if dag_id in registry.defined]
    start = (journal[root].left_at or datetime.now(UTC)) + timedelta(seconds=1)
    with progress_line() as progress, engine(start, dags, resumed=root, earlier_runs=roots):
        registry.store_all()
        change()
        clear_block_reasons(roots)
        with _unpaused(root.dag_id):
            drive(roots, dags, progress=progress)
        return _with_record(key)


def clear_block_reasons(roots: list[RunKey]) -> None:
    """Drop what was noted about why these families could not go on, and take up their DAGs as they are now defined."""
    registry, journal = EngineState.current.registry, EngineState.current.journal
    for member in (member for root in roots for member in journal.family(root)):
        journal[member].block_reason = None
        if member.dag_id in registry.stored:
            journal[member].graph = registry.stored[member.dag_id].graph
        for notes in journal[member].tries.values():
            notes.awaited = notes.awaited if notes.error or notes.skip_reason else None


def check_arguments(logical_date: object = None, run_after: object = None, run_conf: object = None) -> None:
    """Raise a clear error for an argument of `test()` that Airflow would fail on later."""
    for name, date in {"logical_date": logical_date, "run_after": run_after}.items():
        if not isinstance(date, datetime | None) and date is not NOTSET:
            raise DaglabError(f"{name} must be a datetime, and is {date!r}. Try pendulum.datetime(2026, 3, 2).")
    if not isinstance(run_conf, dict | None):
        raise DaglabError(f"run_conf must be a dict, and is a {type(run_conf).__name__}.")
    try:
        json.dumps(run_conf)
    except (TypeError, ValueError) as error:
        raise DaglabError(f"run_conf is stored as JSON, and this one cannot be: {error}.") from None


@contextmanager
def engine(
    start: datetime,
    dags: Sequence[DAG],
    callbacks: bool = False,
    resumed: RunKey | None = None,
    earlier_runs: Sequence[RunKey] = (),
) -> Iterator[None]:
    """Take the process over for runs of `dags`: its clock from `start`, its signals, its output and its event loop.

    It first refuses stubs and mocks that would not hold. The `earlier_runs` may move too.
    """
    if not _busy.acquire(blocking=False):
        raise DaglabError("A run is already going on in this process. A task starts a DAG with TriggerDagRunOperator.")
    state, kernels_loop = EngineState.current, RunningLoop.read()
    RunningLoop().restore()  # Airflow starts event loops of its own, and refuses to inside the kernel's
    try:
        state.stubs.check(dags, resumed)
        with (
            outbox.holding()
            if not callbacks and state.stubs.should_hold_callbacks(dags, earlier_runs)
            else nullcontext(),
            dag_files.mocks_applied([*dags, *state.registry.defined.values()]),
            interrupts.handled(),
            CLOCK.running_from(start),
            task_logs.capturing(),
            set_supervisor_comms(None),
        ):
            yield
    except OperationalError as error:
        if "disk" not in str(error.orig):
            raise
        raise DaglabError(
            f"Airflow cannot write its database: {error.orig}. Free some space, or set TMPDIR to a disk that has some."
        ) from None
    finally:
        kernels_loop.restore()
        if kernels_loop.loop:
            asyncio.set_event_loop(kernels_loop.loop)
        state.unready_ti_ids.clear()
        _busy.release()


def drive(
    roots: list[RunKey],
    dags: Sequence[DAG],
    timer: ParseTimer | None = None,
    until: datetime = NEVER,
    progress: Progress | None = None,
) -> None:
    """Hand the waiting stubs to the unfinished `roots`, and run the scheduler loop. Call it inside `engine`."""
    state = EngineState.current
    try:
        with state.stubs.handed_to(roots, dags, state.journal):
            SchedulerLoop(state, roots, timer, until, progress).run()
    except BaseException as stop:
        for root in roots:
            state.abandon(root)
        if not isinstance(stop, EndlessRuns):
            raise
        state.journal[roots[-1]].block_reason = stop.args[0]
    finally:
        for root in roots:
            state.journal[root].left_at, state.journal[root].sibling_runs = CLOCK.now(), roots
        if roots and outbox.Outbox.current:
            outbox.Outbox.current.move_to(state.journal, roots[-1])


@contextmanager
def _unpaused(dag_id: str) -> Iterator[None]:
    """Let a DAG that is asked for by name run even if it is paused, as Airflow's own test() does."""
    was_paused = set_paused(dag_id, False)
    try:
        yield
    finally:
        if was_paused:
            set_paused(dag_id, True)


def _follow_a_clock_set_back() -> None:
    """Let the next run start earlier than those before it, if a test has travelled back in time since."""
    state, now = EngineState.current, datetime.now(UTC)
    if now < state.last_call_at:
        state.cell.left_at = now
        with transaction() as session:
            state.events_left_behind = session.scalar(select(func.max(AssetEvent.id))) or 0
    state.last_call_at = now


def _after_the_last_asset_event() -> datetime:
    """Return a time after every asset event. Another run may have sent one in virtual time that is yet to come."""
    with transaction() as session:
        newer = AssetEvent.id > EngineState.current.events_left_behind
        last = session.scalar(select(func.max(AssetEvent.timestamp)).where(newer))
    return last + timedelta(seconds=1) if last else CLOCK.now()


def _with_record(key: RunKey) -> DagRun:
    dag_bag = EngineState.current.registry.dag_bag
    with transaction() as session:
        run = find_run(session, key)
        assert run
        run.dag = dag_bag.get_dag_for_run(run, session=session)
        setattr(run, ATTRIBUTE, read_run(session, key, EngineState.current.journal, dag_bag))
        return run
