"""Load DAG files into a scratch Airflow, trigger runs, follow them to their end, and read their records."""

import os
import shutil
import sys
import time
from collections import deque
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil
from airflow import settings as airflow_settings
from airflow._shared.timezones.timezone import coerce_datetime
from airflow.dag_processing.dagbag import BundleDagBag, sync_bag_to_db
from airflow.models.base import Base
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.sdk import DAG
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import select, text, update
from sqlalchemy.orm import Session, lazyload

from daglab.engine import causes, history, known, running, stalls
from daglab.engine.attempts import Attempt
from daglab.engine.database import DAG_BAG, find_run, transaction
from daglab.engine.graphs import graph_of
from daglab.engine.journal import JOURNAL, RunKey, RunNotes
from daglab.engine.live import notes, shortening, standstill
from daglab.engine.live.components import Components
from daglab.engine.live.importing import replace_settings
from daglab.engine.live.standstill import FINISHED, Look
from daglab.engine.reading import asset_cause, read_run
from daglab.engine.steps import steps
from daglab.errors import DaglabError
from daglab.real.messages import Job, Settings, Step
from daglab.record import Cause, Error, Run

BUNDLE = "dags-folder"
POLL = 0.15  # seconds between looks, and more with more runs to look at
_LASTING_TABLES = {"job", "dag_bundle", "log_template", "slot_pool"}


@dataclass
class _Flight:
    """A step whose runs are under way."""

    position: int
    root: RunKey
    watcher: standstill.Watcher
    deadline: datetime
    tracker: causes.Tracker = field(default_factory=lambda: causes.Tracker(set()))
    noted: set[object] = field(default_factory=set)  # the tries whose triggering has been put in the journal
    ended_with: list[RunKey] | None = None  # the family, if at the last look all its runs had ended


def run_job(job: Job, components: Components) -> list[Run]:
    before = dict(os.environ)
    os.environ.update(job.environment | {shortening.SWITCH: "1" if job.shorten_waits else ""})
    os.chdir(job.cwd)
    sys.path += [each for each in job.import_path if each not in sys.path]
    try:
        _empty_database()
        replace_settings(job.steps[0].settings)
        _load(job.files)
        # A scheduler for each job: its slots are fixed when it starts, and its end frees those of a deadlock.
        components.start("scheduler", AIRFLOW__CORE__PARALLELISM=str(job.slots))
        if any(_may_defer(task) for dag in known.DAGS.values() for task in dag.tasks):
            components.start("triggerer")
        return _take_steps(job, components)
    finally:
        components.kill("scheduler")
        components.kill("dag-processor")
        os.environ.clear()
        os.environ.update(before)


def _may_defer(task: Any) -> bool:
    return bool(getattr(task, "partial_kwargs", vars(task) if hasattr(task, "__dict__") else {}).get("deferrable"))


def _empty_database() -> None:
    with transaction() as session:
        present = set(session.scalars(text("SELECT name FROM sqlite_master WHERE type = 'table'")))
        session.execute(text("DELETE FROM log"))  # opens the transaction for which the next line holds
        session.execute(text("PRAGMA defer_foreign_keys = ON"))
        for name in (Base.metadata.tables.keys() & present) - _LASTING_TABLES:
            session.execute(Base.metadata.tables[name].delete())
    for each in (JOURNAL, known.STORED, known.DAGS):
        each.clear()
    DAG_BAG.clear_cache()


def _load(files: dict[str, str]) -> None:
    """As `airflow dags reserialize` does, which is quicker than waiting for a DAG processor."""
    folder = Path(airflow_settings.DAGS_FOLDER)
    for each in (folder, notes.folder()):
        shutil.rmtree(each, ignore_errors=True)
        each.mkdir()
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code, encoding="utf-8")
    bag = BundleDagBag(dag_folder=folder, bundle_path=folder, bundle_name=BUNDLE)
    for name, error in bag.import_errors.items():
        raise DaglabError(f"The real Airflow cannot load {name}: {error.strip().splitlines()[-1]}")
    known.DAGS.update({dag_id: dag for dag_id, dag in bag.dags.items() if isinstance(dag, DAG)})
    known.STORED.update({dag_id: known.Stored(dag, graph_of(dag), {}) for dag_id, dag in known.DAGS.items()})
    with transaction() as session:
        sync_bag_to_db(bag, BUNDLE, None, session=session)
        session.flush()
        steps().activate_assets(session)
        session.execute(update(DagModel).values(is_paused=False))  # each step says which are paused


def _take_steps(job: Job, components: Components) -> list[Run]:
    waiting = deque(enumerate(job.steps))
    flights: dict[str, _Flight] = {}
    records: dict[int, Run] = {}
    current: Settings = job.steps[0].settings
    while waiting or flights:
        if not flights and waiting[0][1].settings != current:
            replace_settings(current := waiting[0][1].settings)
        busy = set(flights)
        for position, step in list(waiting):
            if step.lane not in busy and step.settings == current:
                waiting.remove((position, step))
                deadline = datetime.now(UTC) + timedelta(seconds=min(job.timeout, 10**8))
                watcher = standstill.Watcher(job.slots, job.shorten_waits)
                flights[step.lane] = _Flight(position, _trigger(step, job), watcher, deadline)
            busy.add(step.lane)
        time.sleep(POLL * (1 + len(flights) / 4))
        components.check()
        _start_on_demand(components)
        for lane, flight in list(flights.items()):
            if _is_over(flight, job):
                records[flight.position] = _record(flight.root)
                del flights[lane]
    return [records[position] for position in range(len(job.steps))]


def _trigger(step: Step, job: Job) -> RunKey:
    if not step.keep_history:
        history.forget_dag(step.dag_id)
    history.forget_same_run(step.dag_id, step.logical_date, None)
    for dag_id in known.STORED.keys() & {name for each in job.steps if each.lane == step.lane for name in each.paused}:
        running.set_paused(dag_id, dag_id in step.paused and dag_id != step.dag_id)
    now, logical_date = datetime.now(UTC), coerce_datetime(step.logical_date)
    with transaction() as session:
        dag = SerializedDagModel.get_dag(step.dag_id, session=session)
        if not dag:
            raise DaglabError(f"The real Airflow could not store the DAG {step.dag_id}.")
        run = dag.create_dagrun(
            run_id=DagRun.generate_run_id(run_type=DagRunType.MANUAL, logical_date=logical_date, run_after=now),
            logical_date=logical_date,
            data_interval=dag.timetable.infer_manual_data_interval(run_after=logical_date) if logical_date else None,
            run_after=now,
            conf=step.conf,
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.CLI,
            state=DagRunState.QUEUED,
            session=session,
        )
        key = RunKey(run.dag_id, run.run_id)
    JOURNAL[key] = RunNotes(known.STORED[step.dag_id].graph)
    return key


def _start_on_demand(components: Components) -> None:
    """Most runs need neither, and each takes seconds of processor time to start."""
    with transaction() as session:
        for command, table in (("triggerer", "trigger"), ("dag-processor", "callback")):
            if command not in components.running and session.scalar(text(f'SELECT count(*) FROM "{table}"')):
                components.start(command)


def _is_over(flight: _Flight, job: Job) -> bool:
    try:
        with transaction() as session:
            # In this order: a consumer's run is made, and its queued events are deleted, in one transaction.
            consumer_is_due = _consumer_is_due(session)
            look = _look(flight, session)
            family = [RunKey(run.dag_id, run.run_id) for run in look.runs]
            if all(run.state in FINISHED for run in look.runs):
                was_over, flight.ended_with = flight.ended_with == family, family
                is_busy = consumer_is_due or any(map(_awaits_callback, look.runs))
                if was_over and not is_busy and not _has_processes(family, session):
                    return True
            elif flight.watcher.is_still(look, session) and not consumer_is_due:
                due = standstill.timeouts(look)
                if due and job.shorten_waits:
                    standstill.expire_first(due)
                elif not any(moment < flight.deadline for moment, _ in due):
                    _explain(flight.root, look, job.slots)
                    return True
    except causes.EndlessRuns as stop:
        history.abandon(flight.root)
        JOURNAL[flight.root].problem = str(stop)
        return True
    if datetime.now(UTC) < flight.deadline:
        return False
    JOURNAL[flight.root].problem = (
        f"The run had not ended after {job.timeout:g} s, and was stopped. Waits are real on a real scheduler: "
        "shorten poke_interval and retry_delay, or pass a longer timeout."
    )
    return True


def _consumer_is_due(session: Session) -> bool:
    if not session.scalar(text("SELECT count(*) FROM asset_dag_run_queue")):
        return False
    due, by_asset = DagModel.dags_needing_dagruns(session)
    return any(model.dag_id in by_asset for model in due.all())


def _instances(key: RunKey, session: Session) -> list[TaskInstance]:
    query = select(TaskInstance).filter_by(**key._asdict()).options(lazyload("*"))
    return list(session.scalars(query.execution_options(include_all_attempts=True)))


def _look(flight: _Flight, session: Session) -> Look:
    """Also enters in the journal the runs that the family has caused since the last look."""
    members = JOURNAL.family(flight.root)
    for made in session.scalars(select(DagRun).filter_by(run_type="asset_triggered").order_by(DagRun.id)):
        if (key := RunKey(made.dag_id, made.run_id)) not in JOURNAL and (cause := asset_cause(made))[0] in members:
            flight.tracker._note(key, *cause)
    look = Look([], [])
    todo = JOURNAL.family(flight.root)
    for key in todo:
        run = find_run(session, key)
        assert run
        look.runs.append(run)
        graph = JOURNAL[key].graph
        for ti in _instances(key, session):
            is_unfinished = ti.working_set and ti.state not in FINISHED and run.state not in FINISHED
            may_trigger = ti.id not in flight.noted and graph.task(ti.task_id).kind == "trigger"
            seen = notes.load(ti.id) if ti.state and (is_unfinished or may_trigger) else notes.LiveNotes()
            if is_unfinished:
                look.unfinished.append((ti, seen))
            if may_trigger and seen.triggered:
                flight.noted.add(ti.id)
                flight.tracker._note(seen.triggered, key, Cause(ti.task_id, _map_index(ti)))
                todo += [seen.triggered] * (seen.triggered not in todo)
    return look


def _map_index(ti: TaskInstance) -> int:
    return ti.region_index if known.STORED[ti.dag_id].dag.task_dict[ti.task_id].get_needs_expansion() else -1


def _awaits_callback(run: DagRun) -> bool:
    dag, name = known.DAGS[run.dag_id], notes.of_callback(RunKey(run.dag_id, run.run_id))
    callback = dag.on_success_callback if run.state == "success" else dag.on_failure_callback
    return bool(callback) and not (notes.folder() / name).exists()


def _has_processes(family: list[RunKey], session: Session) -> bool:
    """A task's callbacks run after it has reported its state."""
    pids = {ti.pid for key in family for ti in _instances(key, session)}
    return any(child.pid in pids for child in psutil.Process().children(recursive=True))


def _attempt(ti: TaskInstance, seen: notes.LiveNotes) -> Attempt:
    """The try as the engine's explanations expect it, with an operator that holds only what it was watching."""
    attempt = Attempt(ti.id, RunKey(ti.dag_id, ti.run_id), ti.task_id, _map_index(ti))
    if seen.watcher:
        attempt.task = object.__new__(seen.watcher)
        vars(attempt.task).update(seen.watches, _get_dttm_filter=lambda _context: seen.watches["dates"])
    return attempt


def _explain(root: RunKey, look: Look, slots: int) -> None:
    _collect_notes(root)
    stalls.explain_all([_attempt(ti, seen) for ti, seen in look.unfinished if seen.watcher], JOURNAL.family(root))
    holders = sum(ti.state == "running" for ti, _ in look.unfinished)
    if holders and any(ti.state == "scheduled" for ti, _ in look.unfinished):
        held = f"every worker slot ({slots})" if holders >= slots else "every slot that a pool or a limit allows"
        JOURNAL[root].problem = (
            f"Deadlock: waiting tasks hold {held}, so the tasks that they wait for cannot start. "
            "With deferrable=True a task gives up its slot while it waits."
        )


def _collect_notes(root: RunKey) -> None:
    with transaction() as session:
        rows = [(key, ti) for key in JOURNAL.family(root) for ti in _instances(key, session)]
    for key in JOURNAL.family(root):
        JOURNAL[key].log = notes.load(notes.of_callback(key)).log
    for key, ti in rows:
        if str(ti.id) not in JOURNAL[key].tries:
            seen = JOURNAL[key].tries[str(ti.id)] = notes.load(ti.id)
            if seen.waits and not seen.waits[-1].end and ti.state in FINISHED:
                seen.waits[-1] = replace(seen.waits[-1], end=ti.end_date)
            if ti.state == "failed" and not seen.error and not JOURNAL[root].problem:
                seen.error = Error("TaskEnded", "its process died or was stopped before it reported a result")
            if seen.watcher and ti.state in FINISHED:
                stalls.explain_timeout(_attempt(ti, seen))


def _record(root: RunKey) -> Run:
    def real(run: Run) -> Run:
        return replace(run, real_scheduler=True, caused=tuple(map(real, run.caused)))

    _collect_notes(root)
    with transaction() as session:
        record = real(read_run(session, root, JOURNAL, DAG_BAG))
    if any(instance.state == "running" for run in record.family() for instance in run.instances):
        history.abandon(root)  # frees its slots for the next step
    return record
