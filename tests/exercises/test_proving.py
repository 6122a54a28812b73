"""The proofs themselves: they must find a weak check, a strict check and a stale list."""

import ast
import subprocess
import sys

import pytest

import daglab
from daglab.exercises import TOLERATED, catalog, judging
from daglab.exercises.proofs import prove
from daglab.exercises.proofs.mutants import mutants
from daglab.exercises.proofs.rewrites import REWRITES, rewritten

EXERCISE = """
from daglab.exercises import Exercise, edit


def solution():
    from airflow.sdk import dag, task

    @dag(params={{"cents": 1}})
    def bills():
        @task
        def sort_out(params):
            return {{"large": params["cents"] > 500, "checked": "yes"}}

        sort_out()

    paying = bills()


def check(lab):
    for cents in {cases}:
        lab.given(f"{{cents}} cents")
        got = lab.run("bills", {{"cents": cents}}).values("sort_out")
        lab.expect("the result", {seen}(got), {seen}([{{"large": cents > 500, "checked": "yes"}}]))


exercise = Exercise(
    title="", brief="", hints=[], why="", solution=solution, starter=edit({{"> 500": "< 0"}}), check=check, wrong={{}},
    {lists}
)
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Each call makes a new course of one exercise, as if its author had edited the file."""
    daglab.activate()
    monkeypatch.setattr("daglab.exercises.proofs.verdict_cache.cache_folder", lambda: tmp_path / "cache")

    def write(cases=(500, 501, 3), seen="list", lists=""):
        lesson = tmp_path / str(len(list(tmp_path.iterdir()))) / "92_bills"
        (lesson / "exercises").mkdir(parents=True)
        (lesson / "lesson.md").touch()
        (lesson / "exercises/large.py").write_text(EXERCISE.format(cases=cases, seen=seen, lists=lists))
        monkeypatch.setattr(catalog, "lesson_folders", lambda: [lesson])
        return lesson

    return write


def faults(**options):
    return {finding.name: finding.fault for finding in prove("92.large", **options).findings}


def test_a_weak_check_is_found_and_shown_as_a_diff(write):
    write(cases=[900])
    proof = prove("92.large")
    survivors = ["results pasted", "> -> >=", "500 -> 501", "500 -> 499"]
    assert [finding.name for finding in proof.findings] == [f"sort_out: {name}" for name in survivors]
    assert "+ return {'large': params['cents'] >= 500" in str(proof)


def test_a_strict_check_is_found_unless_the_rewrite_is_listed(write):
    write(seen="str")
    assert faults() == {"key order": "is a rewrite, and is refused"}
    write(seen="str", lists='wrong_rewrites={"key order": "The brief fixes it."}')
    assert faults() == {}


def test_lists_account_for_survivors_and_may_not_go_stale(write):
    listed = {("sort_out: 500 -> 501", "sort_out: > -> <"): "Why.", "gone: 1 -> 2": "Why."}
    write(cases=[500, 900], lists=f'right_mutants={listed}, wrong_rewrites={{"with DAG": "Why."}}')
    assert faults().keys() == {"sort_out: > -> <", "gone: 1 -> 2", "with DAG"}


def test_a_tolerated_mutant_must_get_a_remark(write):
    write(cases=[500, 900], lists=f'right_mutants={{"sort_out: 500 -> 501": {TOLERATED!r}}}')
    assert faults() == {"sort_out: 500 -> 501": "is listed as TOLERATED, and gets no remark"}


def test_only_a_changed_check_is_paid_for_again(write, monkeypatch):
    examined, examine = [], judging.examine
    monkeypatch.setattr(judging, "examine", lambda *arguments: examined.append(1) or examine(*arguments))
    write(cases=[500, 900])
    assert faults(reuse="unchanged") == {"sort_out: 500 -> 501": "passes"}
    examined.clear()
    write(cases=[500, 900], lists='right_mutants={"sort_out: 500 -> 501": "Why."}')
    assert (faults(reuse="unchanged"), examined) == ({}, [])
    write(cases=[500, 501])
    assert (faults(reuse="all_but_faults"), examined) == ({}, [1])
    write(cases=[900])
    assert len(faults(reuse="unchanged")) == 4


def test_the_old_layout_is_told_its_upgrade_step(write):
    (write() / "exercises.py").touch()
    with pytest.raises(daglab.DaglabError, match=r"Move each exercise to exercises/<its name>\.py"):
        catalog.exercises()


CELL = """
@task(trigger_rule="none_failed", retries=2)
def pick(items):
    return max(items, default=0)

wait = Sensor(task_id="wait", deferrable=True)
wait >> [first, pick(add.partial(rate=rates()).expand(n=numbers()))]
"""


def test_each_kind_of_mutant_is_made_and_keeps_its_name():
    daglab.activate()
    made = mutants(CELL, "", [])
    assert {
        "pick: rule always",
        "pick: retries=2 -> 3",
        "pick: max of the last",
        "pick: no default=",
        "wait: deferrable=True -> False",
        "cell: no arrow wait >> first",
        "cell: rate expanded",
        "cell: n not expanded",
    } <= made.keys()
    assert sum(name.startswith("pick: rule") for name in made) == 12
    assert len({ast.dump(ast.parse(source)) for source in [CELL, *made.values()]}) == len(made) + 1
    assert made.keys() <= mutants(f"def other():\n    return 2 > 1\n{CELL}", "", []).keys()


@pytest.mark.parametrize("name", REWRITES)
def test_each_rewrite_changes_some_solution(name):
    daglab.activate()
    solutions = (ast.unparse(ast.parse(catalog.answers(id).solution)) for id in catalog.exercises())
    assert any(rewritten(source, [name], "00.any") != source for source in solutions)


@pytest.mark.parametrize("name", ["99", "01.no_such", "no such lesson"])
def test_the_command_names_what_it_cannot_find(name):
    done = subprocess.run([sys.executable, "-m", "daglab", "prove", name], capture_output=True, text=True)
    assert (done.returncode, repr(name) in done.stderr) == (2, True)
