"""The scheduler loop: take runs, and all that they cause, as far as they can go. Airflow's steps decide everything."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta

from airflow.models.asset import AssetEvent, AssetModel, AssetWatcherModel, DagScheduleAssetReference
from airflow.models.callback import Callback
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.deadline import Deadline
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import Trigger
from airflow.utils.state import TaskInstanceState
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from daglab.bridge import blocked_runs, database
from daglab.bridge.causation import MAX_SCHEDULED, CauseTracker, EndlessRuns, asset_cause
from daglab.bridge.database import transaction
from daglab.engine import dag_files, dag_processor, wakeups
from daglab.engine.outbox import Outbox
from daglab.engine.parse_timer import ParseTimer
from daglab.engine.state import EngineState
from daglab.engine.time.clock import CLOCK, TICK
from daglab.engine.workers import interrupts
from daglab.engine.workers.attempts import Attempt, task_worker
from daglab.engine.workers.execution_api import Transport
from daglab.explain.block_reasons import block_reason
from daglab.record.journal import RunKey, TryNotes, Watch
from daglab.record.run import Cause
from daglab.record.states import FINISHED, WAIT_IN_STATE

_RUNNING_RUNS = (
    select(DagRun)
    .join(DagRun.dag_model)
    .options(contains_eager(DagRun.dag_model))
    .where(DagRun.state == "running", ~DagModel.is_paused)
    .order_by(DagRun.id)
)
_NEXT_RUNS = select(DagModel.dag_id, DagModel.next_dagrun_create_after).where(~DagModel.is_paused)
_LIVE_TRIES = select(TaskInstance.id).where(TaskInstance.state.in_(("queued", "scheduled", "running", *WAIT_IN_STATE)))
_WATCHERS = (
    select(Trigger)
    .join(AssetWatcherModel)
    .join(AssetModel)
    .join(DagScheduleAssetReference)
    .join(DagModel)
    .where(~DagModel.is_paused)
    .order_by(Trigger.id)
)
_DEADLINE_CALLBACKS = (
    select(Trigger, DagRun.dag_id, DagRun.run_id)
    .join(Callback, Callback.trigger_id == Trigger.id)
    .join(Deadline, Deadline.callback_id == Callback.id)
    .join(DagRun, DagRun.id == Deadline.dagrun_id)
)
# These counts tell whether a pass changed anything, and which of the scheduler's steps have something to do.
_STATE_COUNTS = """
    SELECT 'task', state, count(*) FROM task_instance WHERE working_set GROUP BY state
    UNION ALL SELECT 'run', state, count(*) FROM dag_run GROUP BY state
    UNION ALL SELECT 'paused', NULL, count(*) FROM dag_run JOIN dag USING (dag_id) WHERE is_paused AND state = 'running'
    UNION ALL SELECT 'tries', NULL, count(*) FROM task_instance
    UNION ALL SELECT 'triggers', NULL, count(*) FROM "trigger"
    UNION ALL SELECT 'callbacks', NULL, count(*) FROM callback
    UNION ALL SELECT 'backfills', NULL, count(*) FROM backfill
    UNION ALL SELECT 'deadlines', NULL, count(*) FROM deadline WHERE NOT missed
    UNION ALL SELECT 'assets', NULL,
        (SELECT count(*) FROM asset_dag_run_queue) + (SELECT count(*) FROM asset_partition_dag_run)
"""
_NO_RUN = RunKey("", "")  # an asset watcher works for no run
_LAST_POLL = timedelta(minutes=1)  # how long a watcher is waited for when all else has ended
Progress = Callable[[str], None]  # gets a line of text after each pass


class SchedulerLoop:
    """Runs the families of `roots`. Runs that the schedules of `timer` make are added to that list."""

    def __init__(
        self,
        state: EngineState,
        roots: list[RunKey],
        timer: ParseTimer | None = None,
        until: datetime = wakeups.NEVER,
        progress: Progress | None = None,
    ) -> None:
        self.registry, self.journal, self.attempts = state.registry, state.journal, state.attempts
        self.stubs, self.steps = state.stubs, state.registry.steps
        self.roots, self.timer, self.until, self.progress = roots, timer, until, progress
        self.steps.scheduled = timer.dag_ids if timer else frozenset()
        self.max_roots, self.time_is_up = len(roots) + MAX_SCHEDULED, False
        # Other cells' runs, which must not move.
        self.frozen = self.journal.keys() - {key for root in roots for key in self.journal.family(root)}
        noted = {row_id: len(attempt.notes.triggered) for row_id, attempt in self.attempts.items()}
        self.causes = CauseTracker(self.registry, self.journal, self.frozen, noted=noted)
        self.watchers: dict[int, Attempt] = {}  # by the id of their trigger
        self.state_counts: Counter[tuple[str, str | None]] = Counter()
        self.finished_count, self.last_pass_at = -1, CLOCK.now()
        self.tries_ended = 0

    def run(self) -> None:
        """Start what is scheduled, make a pass, and move the clock when a pass changes nothing."""
        self._count_states()
        self._stop_cancelled_tries()
        try:
            while True:
                self._start_tasks()
                self._start_triggers()
                if not self._schedule() and not self._advance_clock():
                    break
        finally:
            for watcher in self.watchers.values():
                watcher.stop_worker()
                self._end(watcher)
            if self.watchers and self.roots:
                self._claim_watched_events()
        if self.state_counts["run", "running"]:
            self._note_block_reasons()
        if self.state_counts["backfills", None]:
            with transaction() as session:
                self.steps.close_backfills(session)

    def _schedule(self) -> bool:
        """Make one pass of Airflow's scheduler, and return whether it changed anything."""
        CLOCK.tick()
        self.last_pass_at, counts = CLOCK.now(), self.state_counts
        may_create = self._a_schedule_is_due() or counts["assets", None]
        with transaction() as session:
            if may_create:
                self._create_runs(session)
            if may_create or counts["run", "queued"]:
                self.steps.start_queued_runs(session)
            if counts["task", "deferred"] or counts["task", "awaiting_input"]:
                self.steps.fire_timeouts(session)
            session.flush()
            for run in filter(self._may_move, session.scalars(_RUNNING_RUNS).all()):
                self.steps.schedule(run, session)
            if counts["paused", None]:
                self.steps.settle_paused_runs(session)
            if counts["deadlines", None]:
                self._miss_deadlines(session)
            if counts["callbacks", None]:
                self.steps.collect_callbacks(session)
        called_back = self._start_callbacks()
        changed = self._count_states()
        self._stop_cancelled_tries()
        return changed or called_back

    def _count_states(self) -> bool:
        """Count rows by state, and return whether any count has changed."""
        interrupts.check()
        before = self.state_counts
        self.state_counts = counts = Counter({(kind, state): n for kind, state, n in database.rows(_STATE_COUNTS)})
        finished = sum(count for (_, state), count in counts.items() if state in FINISHED)
        if finished != self.finished_count:
            self.finished_count = finished
            for attempt in self._attempts():
                attempt.idle_polls = 0
        if self.progress:
            self.progress(self._progress_text())
        return before != counts

    def _progress_text(self) -> str:
        counts = self.state_counts
        total = sum(count for (kind, _), count in counts.items() if kind == "run") - len(self.frozen)
        ended = max(0, total - counts["run", "queued"] - counts["run", "running"])
        clock = f"; it is {CLOCK.now():%Y-%m-%d %H:%M}, and ends at {self.until:%Y-%m-%d %H:%M}" if self.timer else ""
        return f"Task tries ended: {self.tries_ended:,}; runs ended: {ended:,} of {total:,}{clock}"

    def _a_schedule_is_due(self) -> bool:
        next_runs = self._next_runs()
        if self.timer and self.timer.catch_up(next_runs):
            next_runs = self._next_runs()
        return any(due <= CLOCK.now() for due in next_runs.values())

    def _next_runs(self) -> dict[str, datetime]:
        """Return when Airflow means to make the next run of each DAG whose schedule counts."""
        if not self.timer:
            return {}
        with transaction() as session:
            return {dag_id: due for dag_id, due in session.execute(_NEXT_RUNS) if due and dag_id in self.timer.dag_ids}

    def _create_runs(self, session: Session) -> None:
        self.steps.create_runs(session)
        for run in session.scalars(select(DagRun).where(DagRun.state == "queued").order_by(DagRun.id)):
            if (key := RunKey(run.dag_id, run.run_id)) in self.journal:
                continue
            parent, cause = asset_cause(run)
            if run.run_type == "scheduled" or (self.timer and not parent):
                self.roots.append(key)
                self.causes.note(key, None, None if run.run_type == "scheduled" else cause)
            else:
                self.causes.note(key, parent or self.roots[0], cause)
        if len(self.roots) > self.max_roots:
            raise EndlessRuns(block_reason("too_many_runs", limit=MAX_SCHEDULED))

    def _miss_deadlines(self, session: Session) -> None:
        for deadline in self.steps.overdue_deadlines(session):
            if not self._may_move(deadline.dagrun):
                continue
            if Outbox.current:
                Outbox.current.hold_deadline(deadline)
            else:
                deadline.handle_miss(session)

    def _start_tasks(self) -> None:
        """Queue and run the scheduled task instances, for as long as pools and limits allow more."""
        while self.state_counts["task", "scheduled"]:
            slots_taken = sum(attempt.holds_slot for attempt in self.attempts.values())
            with transaction() as session:
                queued = sorted(self.steps.queue(slots_taken, session), key=self._place_in_line)
                batch = [(self._attempt_for(ti), ti) for ti in queued]
            if not batch:
                break
            for attempt, ti in batch:
                self._start_task(attempt, ti)
            self._count_states()

    def _start_task(self, attempt: Attempt, ti: TaskInstance) -> None:
        if self.journal[attempt.run].marks_success(ti.task_id):
            with transaction() as session:
                session.get_one(TaskInstance, ti.id).set_state(TaskInstanceState.SUCCESS, session=session)
            return self._end(attempt)
        attempt.notes.end_wait()
        self._cancel_trigger(attempt)
        root = self.journal.lineage(attempt.run)[-1]
        stubs = self.stubs.for_instance(root, self.registry.task_of(ti), attempt.map_index)
        attempt.worker = task_worker(attempt, ti, self.registry, stubs)
        self._resume(attempt)

    def _start_triggers(self) -> None:
        """Start the triggers of deferred tasks, asset watchers and deadlines that are not running yet."""
        if not self.state_counts["triggers", None]:
            return
        from daglab.engine.workers.triggerer import trigger_worker  # most runs have none, and it takes time to import

        with transaction() as session:
            deferred = session.scalars(select(TaskInstance).where(TaskInstance.state == "deferred"))
            wanted = [(self._attempt_for(ti), ti.trigger) for ti in sorted(deferred, key=self._place_in_line)]
            for trigger in session.scalars(_WATCHERS.where(DagModel.dag_id.not_in(self._unwatched()))).unique():
                watcher = self.watchers.setdefault(trigger.id, Attempt(_NO_RUN, TryNotes(watch=Watch("asset"))))
                if not watcher.notes.trigger_error:  # as in Airflow it starts again, but not to repeat its error
                    wanted.append((watcher, trigger))
            if self.state_counts["callbacks", None]:
                running = {attempt.trigger_id for attempt in self.attempts.values()}
                for trigger, dag_id, run_id in session.execute(_DEADLINE_CALLBACKS):
                    if trigger.id not in running:
                        wanted.append((Attempt(RunKey(dag_id, run_id)), trigger))
            new = [(attempt, trigger) for attempt, trigger in wanted if trigger and not attempt.worker]
            for attempt, trigger in new:
                if attempt.task_id and not attempt.notes.waits:  # deferred by the scheduler, without a worker
                    attempt.notes.begin_wait("deferred")
                attempt.worker, attempt.ended = trigger_worker(attempt, trigger, self.registry, session), False
        for attempt, _ in new:
            self._resume(attempt)
        if new and self._count_states():
            self._start_tasks()

    def _unwatched(self) -> list[str]:
        """Return the DAGs from files, whose asset watchers stay off because they would read from real queues.

        The exception is a lone file's DAG whose schedule the user has asked for, with no stubs.
        """
        asked_for = frozenset() if Outbox.current else self.steps.scheduled
        return [
            dag_id
            for dag_id, (dag, *_) in self.registry.stored.items()
            if dag_processor.is_in_a_folder(dag) or (dag_files.is_loaded(dag) and dag_id not in asked_for)
        ]

    def _start_callbacks(self) -> bool:
        requests = self.steps.take_callbacks()
        for request in requests:
            from daglab.engine.workers.callbacks import attempt_at

            self._resume(attempt_at(request, self.registry))
        return bool(requests)

    def _resume(self, attempt: Attempt) -> None:
        """Let a worker run until it ends or sleeps."""
        self.attempts[attempt.row_id] = attempt
        attempt.idle_polls += 1
        attempt.resume()
        cause = Cause(attempt.task_id, attempt.map_index) if attempt.task_id else None
        self.causes.note_triggered(attempt.row_id, attempt.notes, attempt.run, cause)
        interrupts.check()
        if attempt.ended and not attempt.worker:
            self._end(attempt)

    def _end(self, attempt: Attempt) -> None:
        self.attempts.pop(attempt.row_id, None)
        self.tries_ended += bool(attempt.task_id)
        blocked_runs.explain_timeout(self.registry, attempt.notes)
        if not attempt.task_id and self.roots:
            self.journal[self.roots[0] if attempt.run is _NO_RUN else attempt.run].log += attempt.notes.log
            attempt.notes.log = ""

    def _stop_cancelled_tries(self) -> None:
        """Tell the workers whose tries were ended from outside: by a run's timeout, by fail_fast or by a clear."""
        if not (tries := [attempt for attempt in self._attempts() if attempt.task_id]):
            return
        with transaction() as session:
            live = set(session.scalars(_LIVE_TRIES))
        for attempt in (attempt for attempt in tries if attempt.row_id not in live):
            attempt.notes.end_wait()
            if attempt.worker and attempt.holds_slot:
                attempt.worker.on_cancelled()
            else:
                self._cancel_trigger(attempt)
                self._end(attempt)

    def _cancel_trigger(self, attempt: Attempt) -> None:
        """Cancel a try's trigger, which then winds down beside whatever its task does next."""
        if worker := attempt.worker:
            attempt.worker = None
            worker.on_cancelled()
            self._resume(Attempt(attempt.run, worker=worker))

    def _advance_clock(self) -> bool:
        """Move the clock, waking workers on the way, until the scheduler has work. False if it never will."""
        next_pass = self._next_pass()
        sleepers = [attempt for attempt in self._attempts() if attempt.worker]
        writes = Transport.writes
        while stop := self._next_stop(sleepers, next_pass):
            if stop > self.until:
                self.time_is_up = True
                break
            CLOCK.advance_to(stop)
            for attempt in sorted(sleepers, key=wakeups.asked_by_worker):
                if wakeups.asked_by_worker(attempt) <= CLOCK.now():
                    self._resume(attempt)
            one_ended = not all(attempt.worker for attempt in sleepers)
            if writes != Transport.writes or one_ended or (next_pass and next_pass <= CLOCK.now()):
                self._count_states()
                return True
        return False

    def _next_pass(self) -> datetime | None:
        """Return the next time at which the scheduler would act by itself, counting from its last pass."""
        counts = self.state_counts
        times = [due + TICK for due in self._next_runs().values() if self.last_pass_at <= due < self.until]
        if counts["run", "running"] or counts["run", "queued"] or counts["deadlines", None]:
            with transaction() as session:
                time = wakeups.next_scheduler_wakeup(
                    session, self.registry, self.frozen, self.attempts, self.last_pass_at
                )
            times += [time] if time else []
        return min(times, default=None)

    def _next_stop(self, sleepers: list[Attempt], next_pass: datetime | None) -> datetime | None:
        """Return the next time for the clock. Watchers never end, so alone they get just one more poll."""
        watchers = [attempt for attempt in sleepers if attempt in self.watchers.values()]
        stops = [stop for attempt in sleepers if attempt not in watchers for stop in wakeups.worker_wakeups(attempt)]
        if next_pass:
            stops.append(next_pass)
        if stops:
            return min(stops + [stop for watcher in watchers for stop in wakeups.worker_wakeups(watcher)])
        polls = [wakeups.asked_by_worker(watcher) for watcher in watchers if watcher.idle_polls < 2]
        return min((poll for poll in polls if poll <= CLOCK.now() + _LAST_POLL), default=None)

    def _note_block_reasons(self) -> None:
        """Note why the runs that are still running cannot go on."""
        idle_polls = {
            attempt.row_id: attempt.idle_polls
            for attempt in self._attempts()
            if not self.time_is_up or (attempt.worker and not wakeups.worker_wakeups(attempt))
        }
        for root in self.roots:
            blocked_runs.explain_all(self.registry, self.journal, root, idle_polls)
        if self.time_is_up:
            with transaction() as session:
                for run in filter(self._may_move, session.scalars(_RUNNING_RUNS)):
                    self.journal[RunKey(run.dag_id, run.run_id)].block_reason = block_reason("time_is_up")

    def _claim_watched_events(self) -> None:
        """Attach asset events from watchers to the first run. They have no source run, so nothing else deletes them."""
        claimed = {event for notes in self.journal.values() for event in notes.watched_events}
        with transaction() as session:
            sent = session.scalars(select(AssetEvent.id).where(AssetEvent.source_dag_id.is_(None)))
            self.journal[self.roots[0]].watched_events += [event for event in sent if event not in claimed]

    def _may_move(self, run: DagRun) -> bool:
        return RunKey(run.dag_id, run.run_id) not in self.frozen

    def _attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.run not in self.frozen]

    def _place_in_line(self, ti: TaskInstance) -> tuple[int, ...]:
        """Return a sort key for Airflow's order of priority, with its ties broken the same way each time."""
        position = list(self.registry.stored[ti.dag_id].dag.task_dict).index(ti.task_id)
        return ti.dag_run.id, -(ti.priority_weight or 0), position, ti.region_index

    def _attempt_for(self, ti: TaskInstance) -> Attempt:
        if ti.id not in self.attempts:
            run, map_index = RunKey(ti.dag_id, ti.run_id), self.registry.map_index_of(ti)
            self.attempts[ti.id] = Attempt(run, self.journal[run].of_try(ti.id), ti.id, ti.task_id, map_index)
        return self.attempts[ti.id]
