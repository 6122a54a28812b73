"""From the lessons' stored results to text: what `daglab compare` prints, and the page on versions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from daglab.compatibility.cases import is_stale, missing_releases, solved_cells
from daglab.compatibility.notes import Place, places
from daglab.course.lessons import Lesson
from daglab.versions.environments import RELEASES
from daglab.versions.results import LessonResults, Outcome, Result, release_list, summary

PAGE = "docs/reference/versions.md"

_INTRODUCTION = """\
# The course on other Airflow releases

The lessons run on Airflow {own}. This page says where their DAGs end otherwise on {others}. \
To run a DAG of your own on one of them, use `daglab run PATH --airflow 3.3` or `daglab.on_airflow`. \
[Airflow 2 to 3](airflow-2-to-3.md) lists the imports and arguments that changed.

`daglab compare` builds this page from each lesson's `versions.json`, so do not edit it by hand.

## How the results are made

Each solved lesson runs in daglab, and each call of `dag.test()` is noted with its source, conf, Variables, \
Connections, pools and files. An exercise's solution runs once, with its default params. The run is then made again \
on each release, unpatched, and these are compared: the states of runs and task instances, the number of tries, \
returned values, labels, the type of an error, the runs that were caused, and each line that a task printed there. \
Calls of `daglab.clear`, `answer`, `rule_table` and `try_rule` are not repeated there.

A run that differs is made again, alone, on that release's real scheduler, and that result counts. It is also \
made on an unpatched {own} in the same way. If that disagrees with the lesson too, the run is listed as not \
compared. Retries and pokes come at once, and the sleeps in a DAG's own code are cut to 0.2 s. For 2.11, imports, \
a bare `@dag` and the `default=` of `Variable.get` are rewritten first.

Each release has the providers of its day, so a newer provider may behave as the lesson says. Only the last patch \
release was run, with SQLite and LocalExecutor.

## Summary
"""
_INCOMPLETE = "Some runs of these lessons have no result on these releases, so they may differ there in other ways too."


def places_of(lesson: Lesson) -> list[Place]:
    return places(solved_cells(lesson), LessonResults.confirmed(lesson.folder))


def differences(found: list[Place]) -> Iterator[str]:
    """Yield lines that say, for each run that differs, on which releases and how."""
    for place in found:
        for result in (result for result in place.results if result.differs_on):
            yield result.dag_id + (f" (exercise {result.exercise})" if result.exercise else "")
            for details, releases in _by_details(result).items():
                yield f"  {release_list(releases)}: {' '.join(details)}"


def page(lessons: Sequence[Lesson]) -> str:
    """Return the page on versions, with a row for each cell that differs and for each reason not to compare."""
    by_lesson = {lesson: places_of(lesson) for lesson in lessons if not is_stale(lesson)}
    results = [result for found in by_lesson.values() for place in found for result in place.results]
    lines = [_INTRODUCTION.format(own=version("apache-airflow"), others=release_list(RELEASES.values()))]
    lines += _table(["", *RELEASES.values()], _summary(results))
    if missing := [[lesson.number, release_list(names)] for lesson in lessons if (names := missing_releases(lesson))]:
        lines += ["", "## Not yet run", "", _INCOMPLETE, "", *_table(["Lesson", "Incomplete on"], missing)]
    lines += ["", "## What differs", "", "An empty cell means that no difference was found on that release."]
    for lesson, found in by_lesson.items():
        if rows := list(_rows(found)):
            lines += ["", f"### {lesson.title}", "", *_table(["DAG", *RELEASES, "What happens"], rows)]
    lines += ["", "## What was not compared", "", "For most of these it is still checked that they load.", ""]
    return "\n".join([*lines, *_table(["Why not", "Lessons and DAGs"], _not_compared(by_lesson))]) + "\n"


def _summary(results: list[Result]) -> Iterator[list[str]]:
    names = {
        "same": "Runs that end the same",
        "differs": "Runs that end otherwise",
        "does not load": "Runs and DAGs that do not load",
        "loads": "DAGs that load, and were not run",
    }
    tally: Counter[tuple[str, str]] = Counter(
        (release, outcome.result) for result in results for release, outcome in result.releases.items()
    )
    for kind, name in names.items():
        yield [name, *(str(tally[release, kind]) for release in RELEASES)]


def _rows(found: list[Place]) -> Iterator[list[str]]:
    noted = {dag_id for place in found if place.notes for dag_id in place.dag_ids}
    for place in found:
        differing = [result for result in place.results if result.differs_on]
        exercise = differing[0].exercise if differing else None
        if differing and (place.notes or not noted >= set(place.dag_ids) or exercise):
            name = ", ".join(dict.fromkeys(f"`{result.dag_id}`" for result in differing))
            marks = [_mark([result.releases.get(release) for result in differing]) for release in RELEASES]
            text = " ".join(place.notes) or summary(differing)
            yield [f"{name}, the solution of {exercise}" if exercise else name, *marks, text]


def _mark(outcomes: list[Outcome | None]) -> str:
    return next((one.result for one in outcomes if one and one.differs), "" if all(outcomes) else "not run")


def _by_details(result: Result) -> dict[tuple[str, ...], list[str]]:
    releases = defaultdict(list)
    for release in result.differs_on:
        releases[tuple(result.releases[release].details)].append(release)
    return releases


def _not_compared(by_lesson: dict[Lesson, list[Place]]) -> Iterator[list[str]]:
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for lesson, found in by_lesson.items():
        results = [result for place in found for result in place.results]
        ran = {result.dag_id for result in results if any(one.by != "parsing" for one in result.releases.values())}
        for result in results:
            is_only_defined = result.dag_id not in ran and not result.differs_on and not missing_releases(lesson)
            if reason := result.not_compared or (is_only_defined and "No cell runs it with `dag.test()`."):
                names[reason][lesson.number].append(f"`{result.dag_id}`")
    for reason, lessons in names.items():
        yield [reason, "; ".join(f"{number}: {', '.join(dict.fromkeys(ids))}" for number, ids in lessons.items())]


def _table(head: list[str], rows: Iterator[list[str]] | list[list[str]]) -> list[str]:
    lines = [head, ["---"] * len(head), *rows]
    return ["| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines]
