"""Explore one outline: search its scenarios, confirm and group the faults, and try their fixes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from daglab.core.errors import DaglabError
from daglab.core.progress import progress_line
from daglab.engine.stubs import Fails, Returns, Skips, Stub
from daglab.exploration.causes import cause_of, grouped
from daglab.exploration.faults import Fault, faults_in
from daglab.exploration.fixes import fixes_for
from daglab.exploration.other_airflow import OtherAirflow
from daglab.exploration.portable.outline import Outline
from daglab.exploration.references import causes_between
from daglab.exploration.report import Exploration
from daglab.exploration.runner import Runner
from daglab.exploration.scenarios import MOST_SCENARIOS, Change, Conf, Outcome, change_for_result
from daglab.exploration.search import Options, Search

MOST_TASKS = 1_000
MOST_DISTINCT_TASKS = 300  # after plain tasks are merged


def explore_outline(
    outline: Outline,
    dags: Mapping[str, Outline],
    stubs: Sequence[Stub] = (),
    limit: int = MOST_SCENARIOS,
    other_airflow: OtherAirflow | None = None,
) -> Exploration:
    """Explore a DAG. `dags` are all that are loaded, and `other_airflow` parsed them, if daglab's did not."""
    if len(outline.tasks) > MOST_TASKS:
        raise DaglabError(f"{outline.dag_id} has {len(outline.tasks):,} tasks, and exploring stops at {MOST_TASKS:,}.")
    with Runner() as runner, progress_line() as show:
        numbers = itertools.count(1)

        def run(shape: Outline, conf: Conf) -> Outcome:
            show(f"Exploring {outline.dag_id}: {next(numbers)} runs so far")
            return runner.run(shape, conf)

        search = Search(outline, Options(run, list(_changes(outline, stubs)), limit))
        if (distinct := len(search.shape.outline.tasks)) > MOST_DISTINCT_TASKS:
            raise DaglabError(
                f"{outline.dag_id} has {distinct:,} tasks that can end differently from each other, and exploring "
                f"stops at {MOST_DISTINCT_TASKS}."
            )
        causes = grouped(faults_in(search.complete()))
        if not all(_is_confirmed(search, faults[0]) for faults in causes):
            search = Search(outline, replace(search.options, prune=False)).complete()
            causes = grouped(faults_in(search))
        fixes = fixes_for(search, causes)
        result = Exploration(search)
        result.causes += [cause_of(search, *pair, result.scenario) for pair in zip(causes, fixes, strict=True)]
        result.causes += other_airflow.causes_in(search, result.scenario) if other_airflow else []
    result.causes += causes_between(outline, dags)
    return result


def _changes(outline: Outline, stubs: Sequence[Stub]) -> Iterator[Change]:
    """Yield what the user's stubs fix. A function, or a failure in only some tries, fixes nothing."""
    for stub in stubs:
        work, task_id, index = stub.work, stub.task_id, stub.map_index
        if task_id not in outline.by_id or stub.dag_id not in (None, outline.dag_id):
            continue
        if isinstance(work, Skips) or (isinstance(work, Fails) and work.tries is None):
            yield Change("skips" if isinstance(work, Skips) else "fails", task_id, map_index=index)
        elif isinstance(work, Returns) and not callable(work.value):
            yield from filter(None, [change_for_result(outline, task_id, work.value, index)])


def _is_confirmed(search: Search, fault: Fault) -> bool:
    """Return whether a fault also shows in a run of the whole skeleton, where no task stands for another."""
    whole = search.on_whole_skeleton(fault.scenario)
    task_ids = (fault.task_id, fault.culprit)
    merged = fault.scenario.like or fault.scenario
    same_states = fault.scenario.like or all(whole.states(task_id) == merged.states(task_id) for task_id in task_ids)
    return whole.state == merged.state and bool(same_states)
