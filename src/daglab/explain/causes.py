"""Find in the record the cause of a state that Airflow has set. Nothing here works out a state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from daglab.core.graphs import reachable
from daglab.record.diagnostics import FailFast
from daglab.record.run import Instance, Run
from daglab.record.states import EAGER_RULES, FINISHED

Kind = Literal[
    "own",  # its own code
    "skipped_by",  # a branch or a short circuit
    "rule",  # its trigger rule
    "source",  # the task that it expands over did not succeed
    "early",  # the task that it expands over had not ended
    "empty",  # there was nothing to expand over
    "setup",  # a setup task did not succeed
    "stale",  # upstream tasks have been cleared since
    "pending",  # upstream tasks have not ended
    "fail_fast",  # another task failed
    "run_timeout",  # the run's dagrun_timeout ran out
    "run_ended",  # the run ended before the instance did
    "unknown",
]
_BAD = ("failed", "upstream_failed")
_NOT_SUCCESS = (*_BAD, "skipped", "removed")


@dataclass(frozen=True)
class Reason:
    """What gave a task instance its state, and which other instances had a part in that."""

    kind: Kind
    others: Sequence[Instance] = ()


Evidence = Callable[[list[Instance]], list[Instance]]


def _some(*states: str) -> Evidence:
    return lambda upstream: [other for other in upstream if other.state in states]


def _every(*states: str) -> Evidence:
    return lambda upstream: upstream if all(other.state in states for other in upstream) else []


def _setups(evidence: Evidence, run: Run) -> Evidence:
    return lambda upstream: evidence([other for other in upstream if run.graph.task(other.task_id).is_setup])


# For a rule and the state that Airflow gave under it: the upstream instances to point at.
_EVIDENCE: dict[tuple[str, str], Evidence] = {
    ("all_success", "skipped"): _some("skipped"),
    ("all_success", "upstream_failed"): _some(*_BAD),
    ("all_failed", "skipped"): _some("success", "skipped"),
    ("all_done_min_one_success", "skipped"): _some("skipped"),
    ("all_done_min_one_success", "upstream_failed"): _every(*_NOT_SUCCESS),
    ("all_done_setup_success", "skipped"): _every("skipped"),
    ("all_done_setup_success", "upstream_failed"): _every(*_NOT_SUCCESS),
    ("all_skipped", "skipped"): _some("success", *_BAD),
    ("one_success", "skipped"): _every("skipped"),
    ("one_success", "upstream_failed"): _every(*_NOT_SUCCESS),
    ("one_failed", "skipped"): _every("success", "skipped", "removed"),
    ("one_done", "skipped"): _every("skipped", "upstream_failed", "removed"),
    ("none_failed", "upstream_failed"): _some(*_BAD),
    ("none_failed_min_one_success", "skipped"): _every("skipped"),
    ("none_failed_min_one_success", "upstream_failed"): lambda up: _some(*_BAD)(up) or _every(*_NOT_SUCCESS)(up),
    ("none_skipped", "skipped"): _some("skipped"),
}


def relevant_instances(run: Run, instance: Instance, task_ids: Iterable[str]) -> list[Instance]:
    """Return the instances of these tasks that count for `instance`.

    In a mapped group those are the ones with its map index, and in a loop the ones of its own pass.
    """
    graph, wanted_ids = run.graph, set(task_ids)
    lanes, loop = graph.group_of(instance.task_id, "mapped"), graph.group_of(instance.task_id, "loop")
    found: list[Instance] = []
    for other in (task_id for task_id in graph.by_id if task_id in wanted_ids):
        candidates: Sequence[Instance] = run.of(other)
        if lanes and instance.map_index >= 0 and graph.group_of(other, "mapped") == lanes:
            candidates = _in_lane(candidates, instance.map_index, in_loop=graph.group_of(other, "loop") is not None)
        if other_loop := graph.group_of(other, "loop"):
            last = max((candidate.iteration or 0 for candidate in candidates), default=0)
            wanted = (instance.iteration or 0) if other_loop == loop else last
            candidates = [candidate for candidate in candidates if (candidate.iteration or 0) == wanted]
        found += candidates
    return found


def _in_lane(instances: Sequence[Instance], index: int, in_loop: bool) -> Sequence[Instance]:
    if not in_loop and index < len(instances) and instances[index].map_index == index:
        return [instances[index]]  # found at once, where a search would make thousands of lanes slow
    return [instance for instance in instances if instance.map_index in (index, -1)]


def upstream_of(run: Run, instance: Instance) -> list[Instance]:
    return relevant_instances(run, instance, run.graph.upstream(instance.task_id))


def sources_of(run: Run, instance: Instance) -> list[Instance]:
    """Return the instances whose results `instance`, or its mapped group, expands over."""
    lanes = run.graph.group_of(instance.task_id, "mapped")
    return relevant_instances(
        run, instance, run.graph.task(instance.task_id).expands_over + (lanes.expands_over if lanes else ())
    )


def ancestors(run: Run, task_id: str) -> list[str]:
    """Return the ids of all tasks that are upstream of a task, directly or through others."""
    return sorted(reachable([task_id], run.graph.upstream))


def had_ended(instance: Instance, moment: datetime | None) -> bool:
    return instance.state in FINISHED and (not moment or not instance.end or instance.end <= moment)


def as_decided(run: Run, instance: Instance) -> tuple[Run, list[Instance]]:
    """Return the run as it stood when `instance` ended, and the upstream instances that were cleared since."""
    later = [clear for clear in run.clears if instance.end and instance.end < clear.time]
    names = {name for clear in later for name in clear.names}
    above = relevant_instances(later[0].before, instance, ancestors(later[0].before, instance.task_id)) if later else []
    cleared = [other for other in above if other.name in names]
    return (later[0].before if cleared else run), cleared


def reason(run: Run, instance: Instance) -> Reason:
    """Find what gave a task instance its state."""
    if culprit := _stopped_by(run, instance):
        return Reason("fail_fast", [culprit])
    if _outlasted_the_run(run, instance):
        return Reason("run_timeout")
    if instance.state in ("success", "failed", "removed") or instance.skip_reason is not None or instance.awaited:
        return Reason("own")
    if instance.state not in FINISHED:
        if run.state in ("success", "failed"):
            return Reason("run_ended")
        pending = [other for other in upstream_of(run, instance) if other.state not in FINISHED]
        return Reason("pending" if pending else "unknown", pending)
    if cleared := as_decided(run, instance)[1]:
        return Reason("stale", cleared)
    return next(
        (found for found in _candidates(run, instance) if found.others or found.kind == "empty"), Reason("unknown")
    )


def _stopped_by(run: Run, instance: Instance) -> Instance | None:
    """Return the failed instance for which `fail_fast` ended this one: the latest that failed by its own work."""
    if not instance.seen(FailFast):
        return None
    then = next((clear.before for clear in run.clears if instance.end and instance.end < clear.time), run)
    failures = [failure for failure in then.instances if failure.state == "failed" and not failure.seen(FailFast)]
    in_time = [failure for failure in failures if had_ended(failure, instance.end)] or failures
    return max(in_time, key=lambda failure: failure.end or datetime.min.replace(tzinfo=UTC), default=None)


def _outlasted_the_run(run: Run, instance: Instance) -> bool:
    timed_out = run.block_reason is not None and run.block_reason.kind == "run_timeout"
    was_skipped = instance.state == "skipped" and instance.skip_reason is None
    return timed_out and was_skipped and not (instance.end and run.end and instance.end < run.end)


def _candidates(run: Run, instance: Instance) -> Iterator[Reason]:
    """Yield each reason that could explain a skipped or upstream_failed instance, in Airflow's order of checks."""
    task, state = run.graph.task(instance.task_id), instance.state
    if state == "skipped":
        yield Reason("skipped_by", _skipped_by(run, instance))

    evidence = _EVIDENCE.get((task.trigger_rule, state), _some())
    if task.trigger_rule == "all_done_setup_success":
        evidence = _setups(evidence, run)
    upstream = upstream_of(run, instance)
    # A rule can settle a state at the first bad sign. What ended after that was not the cause.
    yield Reason("rule", [other for other in evidence(upstream) if had_ended(other, instance.end)])

    alike = _some("skipped") if state == "skipped" else _some(*_BAD)
    sources = sources_of(run, instance)
    if state == "upstream_failed" and instance.map_index < 0 and task.trigger_rule in EAGER_RULES:
        yield Reason("early", [other for other in sources if not had_ended(other, instance.end)])
    yield Reason("source", alike([other for other in sources if other.map_index < 0]))
    yield Reason("setup", _setups(alike, run)(relevant_instances(run, instance, ancestors(run, task.task_id))))
    if (task.mapped or run.graph.group_of(task.task_id, "mapped")) and instance.map_index < 0:
        if state == "skipped":
            yield Reason("empty", _gave_no_items(sources))
        else:
            yield Reason("source", _some(*_NOT_SUCCESS)(sources) or _gave_no_items(sources))


def _skipped_by(run: Run, instance: Instance) -> list[Instance]:
    """Return the branches and short circuits that skipped this instance."""
    choosers = [task.task_id for task in run.graph.tasks if task.kind in ("branch", "short_circuit", "loop_gate")]
    return [
        chooser
        for chooser in relevant_instances(run, instance, choosers)
        if instance.task_id in chooser.skipped
        and chooser.map_index in (-1, instance.map_index)
        and not (instance.end and chooser.decided and instance.end <= chooser.decided)  # skipped before that one began
    ]


def _gave_no_items(sources: list[Instance]) -> list[Instance]:
    """Return the producers that gave a map nothing to expand over.

    The results of a mapped producer are themselves the items, and a result of None is no item.
    """
    with_items = {source.task_id for source in sources if source.map_index >= 0 and source.return_value is not None}
    return [
        source
        for source in sources
        if source.task_id not in with_items and (source.return_value is None or source.return_value in ([], {}, ()))
    ]


def work_left(run: Run, instance: Instance) -> list[Instance]:
    """Return the work that was still going on when a clean-up task was allowed to start.

    That is work further upstream and, for a teardown, work below its setup.
    """
    graph, task = run.graph, run.graph.task(instance.task_id)
    if not task.is_teardown and task.trigger_rule not in ("all_done", "none_skipped"):
        return []
    parents = set(graph.upstream(task.task_id))
    setups = {parent for parent in parents if task.is_teardown and graph.task(parent).is_setup}
    work = set(ancestors(run, task.task_id))
    for other in graph.tasks if setups else ():
        above = set(ancestors(run, other.task_id))
        if setups & above and not other.is_teardown and task.task_id not in above:
            work.add(other.task_id)
    started = [ti for ti in relevant_instances(run, instance, work - parents) if ti.tries]
    return [ti for ti in started if not had_ended(ti, instance.decided)]


def leaves(run: Run) -> list[Instance]:
    """Return the instances of the leaf tasks, by which Airflow judges a run.

    A teardown counts only if it has `on_failure_fail_dagrun`.
    """
    work = {task.task_id for task in run.graph.tasks if not task.is_teardown or task.fails_run}
    last = work - {edge.upstream for edge in run.graph.edges if edge.downstream in work}
    return [
        instance for instance in run.instances if (instance.task_id in last or not work) and instance.state != "removed"
    ]


def started_by(run: Run, instance: Instance) -> list[Run]:
    """Return the runs that an instance's last try started or reset, each as it stood before any later reset."""
    lives = [life for child in run.caused for life in (*(clear.before for clear in child.clears), child)]
    place = (instance.task_id, instance.map_index)
    own = [life for life in lives if life.cause and (life.cause.task_id, life.cause.map_index) == place]
    return own[-1:] if run.graph.task(instance.task_id).kind == "trigger" else own
