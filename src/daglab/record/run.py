"""What happened in a run, as frozen plain data. The engine writes it; views and checks read it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any, Literal, TypeVar

from daglab.core.errors import DaglabError
from daglab.record.diagnostics import BlockReason, Diagnostic, Evidence, Finding
from daglab.record.states import WaitKind

TaskKind = Literal["task", "branch", "short_circuit", "trigger", "sensor", "loop_gate"]
S = TypeVar("S", bound=Diagnostic)


@dataclass(frozen=True)
class Task:
    """One node of a DAG, as known at parse time."""

    task_id: str
    operator: str
    kind: TaskKind = "task"
    trigger_rule: str = "all_success"
    group_id: str | None = None
    mapped: bool = False  # by its own expand(); a lane of a mapped group is not
    expands_over: tuple[str, ...] = ()  # ids of the tasks whose results it expands over
    retries: int = 0
    is_setup: bool = False
    is_teardown: bool = False
    other_dag_id: str | None = None  # the DAG that it triggers or senses
    outlets: tuple[str, ...] = ()  # asset names
    text_outlets: tuple[str, ...] = ()  # outlets that are text, which Airflow ignores
    takes: tuple[tuple[str, str], ...] = ()  # each unmapped argument that holds a task's result, and that task's id
    calls_a_task: bool = False  # its python_callable is a @task function
    is_empty_with_code: bool = False  # a subclass of EmptyOperator with an `execute` of the user's
    has_failure_callback: bool = field(default=False, compare=False)
    fails_run: bool = False  # a teardown whose failure counts
    miscounted: tuple[tuple[str, str], ...] = ()  # its or its group's id, and a range or the like mapped over
    crossed: tuple[str, ...] = ()  # the arguments of its expand(), if there are several
    zipped: tuple[str, ...] = ()  # the tasks whose results it expands over with zip()
    fillvalue: str | None = None  # the repr of that zip's fillvalue, if it has one
    over_a_dict: bool = False  # its expand() is given a literal dict
    pool: str = "default_pool"
    pool_slots: int = 1
    limits: tuple[tuple[str, int], ...] = ()  # the name and the value of each limit on its instances at once
    own_params: tuple[str, ...] = ()  # the names of its params that are not the DAG's
    execution_timeout: float | None = None  # in seconds
    depends_on_past: bool = field(default=False, compare=False)
    wait_for_downstream: bool = field(default=False, compare=False)
    dates: tuple[datetime | None, datetime | None] = field(default=(None, None), compare=False)  # start and end

    @property
    def is_command(self) -> bool:
        return self.operator in ("BashOperator", "@task.bash")


@dataclass(frozen=True)
class Group:
    group_id: str
    parent_id: str | None = None
    kind: Literal["plain", "mapped", "loop"] = "plain"
    expands_over: tuple[str, ...] = ()


@dataclass(frozen=True)
class Edge:
    upstream: str
    downstream: str
    label: str | None = None


@dataclass(frozen=True)
class Graph:
    """A DAG's shape. Each task comes after its upstream tasks."""

    dag_id: str
    tasks: tuple[Task, ...]
    edges: tuple[Edge, ...] = ()
    groups: tuple[Group, ...] = ()
    assets: tuple[str, ...] = ()  # names of the assets that it is scheduled on
    fail_fast: bool = False
    max_active_tasks: int | None = field(default=None, compare=False)
    params: tuple[str, ...] = ()
    data_params: tuple[str, ...] = field(default=(), compare=False)  # those whose default is neither text nor None
    has_failure_callback: bool = field(default=False, compare=False)
    timezone: tzinfo = field(default=UTC, compare=False)
    file: str = field(default="", compare=False)  # the file or the cell that defines it
    findings: tuple[Finding, ...] = field(default=(), compare=False)

    @cached_property
    def by_id(self) -> dict[str, Task]:
        """The tasks by their ids."""
        return {task.task_id: task for task in self.tasks}

    def task(self, task_id: str) -> Task:
        if task_id in self.by_id:
            return self.by_id[task_id]
        raise DaglabError(f"DAG {self.dag_id} has no task {task_id!r}. Its tasks: {', '.join(self.by_id)}.")

    def groups_around(self, group_id: str | None) -> list[Group]:
        """Return the group with this id and the groups that hold it, innermost first."""
        group = next((group for group in self.groups if group.group_id == group_id), None)
        return [group, *self.groups_around(group.parent_id)] if group else []

    def group_of(self, task_id: str, kind: str) -> Group | None:
        """Return the innermost group of this kind that holds a task."""
        return next((group for group in self.groups_around(self.task(task_id).group_id) if group.kind == kind), None)

    def upstream(self, task_id: str) -> tuple[str, ...]:
        return tuple(self._upstream_ids.get(task_id, ()))

    @cached_property
    def _upstream_ids(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for edge in self.edges:
            found.setdefault(edge.downstream, []).append(edge.upstream)
        return found

    def downstream(self, task_id: str) -> tuple[str, ...]:
        return tuple(edge.downstream for edge in self.edges if edge.upstream == task_id)


@dataclass(frozen=True)
class Frame:
    """A place in the user's own code that an exception passed through."""

    file: str
    line: int | None
    function: str
    code: str


@dataclass(frozen=True)
class Error:
    """Why a try failed. `line` and `code` are the learner's own, where their code is in the traceback."""

    type: str
    message: str
    line: int | None = None
    code: str | None = None
    traceback: str = ""  # the learner's frames only
    kind: Literal["raised", "timeout", "unknown_dag", "missing_variable"] = "raised"
    frames: tuple[Frame, ...] = ()  # outermost first
    raised_from: Error | None = None  # the error that was being handled, or that `raise ... from` names
    evidence: Evidence = field(default_factory=Evidence)

    def chain(self) -> list[Error]:
        """Return this error and those that it was raised from, ending with the one that came first."""
        return [self, *(self.raised_from.chain() if self.raised_from else ())]

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(frozen=True)
class Wait:
    """A part of a try that was spent waiting. Only a "sleep" holds a worker slot."""

    kind: WaitKind
    start: datetime
    end: datetime | None = None


@dataclass(frozen=True)
class Try:
    number: int
    state: str  # a try that was followed by a retry is "failed"
    start: datetime | None = None
    end: datetime | None = None
    log: str = ""  # what the task printed and logged
    error: Error | None = None
    waits: tuple[Wait, ...] = ()


@dataclass(frozen=True)
class Instance:
    """One task instance. `state` is Airflow's word for it, or "none" where Airflow has set none."""

    task_id: str
    state: str
    map_index: int = -1
    iteration: int | None = None  # the pass of the loop that it is in, from 1
    label: str | None = None  # from map_index_template
    try_number: int = 0
    tries: tuple[Try, ...] = ()  # empty if no worker ran it
    end: datetime | None = None  # set also when the scheduler ended it without a try
    inputs: Mapping[str, Any] = field(default_factory=dict)  # the mapped arguments that it received
    xcoms: Mapping[str, Any] = field(default_factory=dict)
    followed: tuple[str, ...] | None = None  # a branch's choice; () for none, and for a false short circuit
    skipped: tuple[str, ...] = ()  # ids of the tasks that this branch or short circuit skipped
    skip_reason: str | None = None  # set, perhaps empty, when the task skipped itself
    awaited: BlockReason | None = None  # for a wait that never ended or timed out: for whom, and why in vain
    ignored_skips: tuple[str, ...] = ()  # ids of the tasks that it told Airflow to skip, to no effect
    decided: datetime | None = None  # when the scheduler let its last try start
    diagnostics: tuple[Diagnostic, ...] = ()  # of its last try
    stubbed: bool = False  # in its last try, something stood in for its work

    def seen(self, kind: type[S]) -> list[S]:
        """Return the instance's diagnostics of one class."""
        return [diagnostic for diagnostic in self.diagnostics if isinstance(diagnostic, kind)]

    @property
    def name(self) -> str:
        """The instance's name as views print it, such as `report`, `count_rows[2]` or `poll (pass 3)`."""
        index = f"[{self.map_index}]" if self.map_index >= 0 else ""
        return self.task_id + index + (f" (pass {self.iteration})" if self.iteration else "")

    @property
    def waited_for(self) -> str | None:
        return str(self.awaited) if self.awaited else None

    @property
    def return_value(self) -> Any:
        return self.xcoms.get("return_value")

    @property
    def start(self) -> datetime | None:
        """When its last try began."""
        return self.tries[-1].start if self.tries else None

    @property
    def error(self) -> Error | None:
        return self.tries[-1].error if self.tries else None

    @property
    def log(self) -> str:
        return self.tries[-1].log if self.tries else ""


@dataclass(frozen=True)
class Cause:
    """The task instance, in the causing run, that triggered a run or sent the asset event that started it."""

    task_id: str  # empty for an asset watcher
    map_index: int = -1
    assets: tuple[str, ...] = ()  # one name for each event that the run consumed; empty for a trigger


@dataclass(frozen=True)
class Clear:
    """A clearing of instances, by a person or by a trigger with `reset_dag_run`."""

    time: datetime
    names: tuple[str, ...]
    before: Run  # as it stood until then
    by_trigger: bool = False


@dataclass(frozen=True)
class Condition:
    """A condition on assets, of whose parts all or any are needed."""

    needs: Literal["all", "any"]
    parts: tuple[Condition | str, ...]


def asset_names(condition: Condition | str) -> list[str]:
    return [condition] if isinstance(condition, str) else [name for p in condition.parts for name in asset_names(p)]


@dataclass(frozen=True)
class Consumer:
    """A DAG that a run did not start, although it is scheduled on an asset that the run seems meant to update."""

    dag_id: str
    assets: tuple[str, ...]
    lacks: Condition | str | None
    paused: bool = False
    partitions: Literal["unwanted", "wanted", "incomplete"] | None = None  # how their keys kept it from starting
    unproduced: tuple[str, ...] = ()  # those of its assets that no known task has in its outlets


@dataclass(frozen=True)
class OtherAirflow:
    """The Airflow that made a run, where that was not daglab's own, and how the run compares with one on daglab's."""

    version: str
    on_scheduler: bool  # otherwise with stock `dag.test()`
    rewritten: tuple[tuple[str, str], ...] = ()  # each piece of code that was changed for Airflow 2, before and after
    compared_with: str | None = None  # the version of daglab's Airflow, if the DAG ran there too
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Difference:
    """One way in which a run on another Airflow ended otherwise than on daglab's."""

    subject: str  # a task instance's name, or a dag_id for a run
    aspect: Literal["state", "instances", "runs", "tries", "error", "value", "label", "conf", "printed"]
    there: str
    here: str


@dataclass(frozen=True)
class Unsent:
    """A call to the outside world that was recorded and not made, because the run has stubs."""

    kind: Literal["callback", "email", "deadline", "listener"]
    name: str  # of the function, notifier or listener; for an e-mail, its recipients
    event: str = ""  # such as "on_failure_callback" or "on_dag_run_failed"
    instance: str = ""  # the name of the task instance that it is about, if any


@dataclass(frozen=True)
class Run:
    """One DAG run and, in `caused`, the runs that it started, oldest first.

    Instances are in the order of `graph.tasks`, then by loop pass and map index. Times come from the
    virtual clock unless `real_scheduler` is set; their order is the order in which things happened.
    """

    graph: Graph
    run_id: str
    state: str
    instances: tuple[Instance, ...]
    run_type: str = "manual"
    conf: Mapping[str, Any] = field(default_factory=dict)
    logical_date: datetime | None = None
    created: datetime | None = None
    start: datetime | None = None
    end: datetime | None = None
    paused: bool = False
    cause: Cause | None = None
    caused: tuple[Run, ...] = ()
    block_reason: BlockReason | None = None  # what no instance explains: a limit, a timeout, no instances
    log: str = ""  # what the DAG's own callbacks printed
    real_scheduler: bool = False
    clears: tuple[Clear, ...] = ()  # oldest first
    unstarted: tuple[Consumer, ...] = ()
    senders: tuple[str, ...] = ()  # if one asset started it, each task that updates that asset, as dag_id.task_id
    unsent: tuple[Unsent, ...] = ()
    stubbed_indexes: tuple[tuple[str | None, str, int], ...] = ()  # the dag_id, task_id and index of each such stub
    partition_key: str | None = None
    run_after: datetime | None = None  # when it was due
    data_interval: tuple[datetime, datetime] | None = None
    airflow: OtherAirflow | None = None  # set if another Airflow than daglab's made it

    @property
    def dag_id(self) -> str:
        return self.graph.dag_id

    @property
    def problem(self) -> str | None:
        return str(self.block_reason) if self.block_reason else None

    def of(self, task_id: str) -> tuple[Instance, ...]:
        """All instances of one task."""
        self.graph.task(task_id)
        return self._by_task.get(task_id, ())

    @cached_property
    def _by_task(self) -> dict[str, tuple[Instance, ...]]:
        found: dict[str, list[Instance]] = {}
        for instance in self.instances:
            found.setdefault(instance.task_id, []).append(instance)
        return {task_id: tuple(instances) for task_id, instances in found.items()}

    def instance(self, task_id: str, map_index: int | None = None, iteration: int | None = None) -> Instance:
        """Return one instance of a task. The index and the pass may be left out if the task has only one."""
        candidates = self.of(task_id)
        found = [
            instance
            for instance in candidates
            if map_index in (None, instance.map_index) and iteration in (None, instance.iteration)
        ]
        if len(found) == 1:
            return found[0]
        names = ", ".join(instance.name for instance in candidates[:8]) + (", ..." if len(candidates) > 8 else "")
        fault = "Say which instance, with map_index or iteration" if found else "There is no such instance"
        raise DaglabError(f"{fault}. Task {task_id} has: {names or 'none'}.")

    def states(self, task_id: str) -> list[str]:
        return [instance.state for instance in self.of(task_id)]

    def values(self, task_id: str) -> list[Any]:
        """What each successful instance of a task returned."""
        return [instance.return_value for instance in self.of(task_id) if instance.state == "success"]

    def family(self) -> Iterator[Run]:
        """This run, then all that it caused, depth first."""
        yield self
        for child in self.caused:
            yield from child.family()


ATTRIBUTE = "daglab_record"  # of the DagRun that `dag.test()` returns


def record_of(run: object) -> Run:
    """The frozen record of a run, as it stood when the call that returned `run` ended."""
    record = run if isinstance(run, Run) else getattr(run, ATTRIBUTE, None)
    if not isinstance(record, Run):
        raise DaglabError(f"Expected a run, as `run = my_dag.test()` gives, and got {type(run).__name__}.")
    return record
