"""Schedules, catchup and backfills on the virtual clock."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pendulum
import pytest

import daglab

daglab.activate()

from airflow.sdk import DAG, Asset, CronPartitionTimetable, chain, task

from daglab.engine.state import EngineState

DAY = timedelta(days=1)
pytestmark = pytest.mark.usefixtures("run")


def march(day, hour=0):
    return datetime(2026, 3, day, hour, tzinfo=UTC)


def daily(dag_id="daily", work=lambda ds=None: ds, schedule="0 6 * * *", options=(), **arguments):
    with DAG(dag_id, schedule=schedule, start_date=march(1), **arguments) as dag:
        task(work, task_id="work", **dict(options))()
    return dag


def days(runs):
    return [run.logical_date.day for run in runs]


def test_only_the_chosen_schedules_make_runs_and_each_runs_what_it_causes():
    others = [daily(f"other_{number}") for number in range(11)]
    daily("consumer", schedule=Asset("bread"), work=lambda: "eaten")
    period = daglab.let_pass(3 * DAY, daily(catchup=True, options={"outlets": [Asset("bread")]}), start=march(1))
    assert [run.dag_id for run in period] == ["daily", "consumer"] * 3
    assert [run.start.replace(microsecond=0) for run in period.of("daily")] == [march(day, 6) for day in (1, 2, 3)]
    assert not daglab.runs_of(*others)
    assert daglab.grid(period).text.splitlines()[1] == "  2026-03-01 06:00  scheduled  success: work success"
    assert "2026-03-02 06:00  consumer (asset_triggered): success" in daglab.timeline(period).text


@pytest.mark.parametrize(("catchup", "made"), [(True, [1, 2, 3, 4, 5]), (False, [4, 5])])
def test_catchup_decides_about_the_days_before(catchup, made):
    assert days(daglab.let_pass(DAY, daily(catchup=catchup), start=march(5))) == made


def test_a_cell_goes_on_from_its_last_call_and_the_next_cell_starts_anew():
    dag = daily(catchup=True)
    daglab.let_pass(DAY, dag, start=march(1))
    assert days(daglab.let_pass(DAY, dag)) == [1, 2]
    with pytest.raises(daglab.DaglabError, match="cannot go back"):
        daglab.let_pass(DAY, dag, start=march(1))
    EngineState.current.new_cell()
    assert days(daglab.let_pass(DAY, dag, start=march(1))) == [1]


def test_a_run_that_outlasts_the_time_says_so_and_goes_on_in_the_next_call():
    dag = daily(work=lambda: time.sleep(3 * 3600), catchup=True)
    (run,) = daglab.let_pass(timedelta(hours=7), dag, start=march(1))
    assert (run.state, run.block_reason.kind, run.instance("work").awaited) == ("running", "time_is_up", None)
    (run,) = daglab.let_pass(timedelta(hours=7), dag)
    assert (run.state, run.block_reason) == ("success", None)


def test_without_catchup_a_slow_run_makes_the_schedule_skip():
    dag = daily(work=lambda: time.sleep(2.5 * 86400), max_active_runs=1)
    assert days(daglab.let_pass(3 * DAY, dag, start=march(1))) == [1, 3]


def test_clearing_a_failed_day_frees_the_days_that_depend_on_it():
    def once(ti=None, ds=None):
        assert ds != "2026-03-01" or ti.try_number > 1

    dag = daily(work=once, catchup=True, options={"depends_on_past": True})
    first, second = daglab.let_pass(2 * DAY, dag, start=march(1))
    assert (first.state, second.instance("work").awaited.kind) == ("failed", "past")
    daglab.clear(first, "work")
    assert [run.state for run in daglab.runs_of(dag)] == ["success", "success"]


def test_a_backfill_keeps_its_own_limit_and_reprocesses_only_when_told():
    dag = daily(work=lambda: time.sleep(60))
    period = daglab.backfill(dag, march(1), march(4, 6), max_active_runs=2)
    assert [(run.run_type, run.state) for run in period] == [("backfill", "success")] * 4
    assert "daily: at most 2 runs at once" in daglab.timeline(period).text
    for reprocess, tries in (("none", 1), ("completed", 2)):
        again = daglab.backfill(dag, march(1), march(1, 6), reprocess=reprocess)
        assert [run.instance("work").try_number for run in again if run.logical_date.day == 1] == [tries]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: daglab.let_pass(7, daily()), "timedelta"),
        (lambda: daglab.let_pass(DAY), "Name the DAGs"),
        (lambda: daglab.let_pass(DAY, daily(), start="Monday"), "start must be a datetime"),
        (lambda: daglab.let_pass(DAY, daily(schedule="* * * * *"), start=march(2)), "more than 400 runs"),
        (lambda: daglab.backfill(daily(), march(1) - 999 * DAY, march(1)), "more than 400 runs"),
        (lambda: daglab.backfill(daily(schedule=None), march(1), march(2)), "non-periodic"),
        (lambda: daglab.backfill(daily(), march(2), march(1)), "must not be after"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(daglab.DaglabError, match=cause):
        call()


def test_time_passes_from_the_command_line(tmp_path):
    file, page = tmp_path / "daily.py", tmp_path / "week.html"
    file.write_text(
        "import pendulum\nfrom airflow.sdk import DAG, task\n"
        "with DAG('daily', schedule='@daily', catchup=True, start_date=pendulum.datetime(2026, 3, 1)):\n"
        "    task(lambda ds=None: ds, task_id='work')()\n"
    )
    command = [sys.executable, "-m", "daglab", "run", file]
    options = ["--let-pass", "2D", "--start", "2026-03-02", "--json", "--picture", page]
    runs = json.loads(subprocess.check_output([*command, *options]))["runs"]
    assert [run["tasks"][0]["return_value"] for run in runs] == ["2026-03-01", "2026-03-02", "2026-03-03"]
    assert page.read_text().count("<img") == 2
    refused = subprocess.run([*command, "--let-pass", "soon"], capture_output=True, text=True)
    assert refused.returncode == 2 and "not a length of time" in refused.stderr


def noop():
    task(lambda: None, task_id="work")()


def test_a_backfill_of_partitions_reads_its_dates_in_their_own_time_zone():
    with DAG("tokyo", schedule=CronPartitionTimetable("0 0 * * *", timezone="Asia/Tokyo")) as dag:
        noop()
    period = daglab.backfill(dag, *(pendulum.datetime(2026, 3, day, tz="Asia/Tokyo") for day in (2, 4)))
    assert [made.partition_key[:10] for made in period] == ["2026-03-02", "2026-03-03", "2026-03-04"]


@pytest.mark.parametrize("tasks", [1, 8])
def test_the_runs_that_an_overrun_skips_do_not_depend_on_how_many_tasks_it_has(tasks):
    start = pendulum.datetime(2026, 3, 2)
    with DAG("overrun", schedule="* * * * *", start_date=start, max_active_runs=1) as dag:
        chain(*[task(lambda: time.sleep(200 / tasks), task_id=f"work_{n}")() for n in range(tasks)])
    assert [made.logical_date.minute for made in daglab.let_pass(timedelta(minutes=9), dag, start=start)] == [0, 3, 6]


def test_dates_that_make_no_run_do_not_count_towards_the_limit():
    first, today = pendulum.datetime(2024, 1, 1), pendulum.today("UTC")
    with DAG("ended", schedule="@daily", start_date=first, end_date=first.add(days=2), catchup=True) as ended:
        noop()
    assert len(daglab.let_pass(timedelta(days=1), ended)) == 3
    with DAG("off", schedule="@daily", start_date=first, catchup=True, is_paused_upon_creation=True) as off:
        noop()
    assert len(daglab.let_pass(timedelta(days=1), off)) == 0
    with DAG("daily", schedule="@daily", start_date=first) as daily:
        noop()
    period = daglab.backfill(daily, today.subtract(days=1), pendulum.datetime(9000, 1, 1))
    assert [made.logical_date for made in period] == [today.subtract(days=1), today]


MOVING = """
import pendulum
from airflow.sdk import DAG, CronDataIntervalTimetable, task
from team_defaults import ARGS

every_night = CronDataIntervalTimetable("0 2 * * *", timezone="UTC")
for dag_id, options in {
    "intervals": {"schedule": every_night, "start_date": pendulum.now("UTC")},
    "shared": {"schedule": every_night, "default_args": ARGS},
    "ticks": {"schedule": "0 2 * * *", "start_date": pendulum.now("UTC")},
    "days_ago": {"schedule": every_night, "start_date": pendulum.today("UTC").subtract(days=2)},
}.items():
    with DAG(dag_id, **options):
        task(lambda: 1, task_id="export")()
"""


def test_a_start_date_that_moves_at_each_parse_keeps_intervals_from_ever_ending(tmp_path, monkeypatch):
    from airflow.dag_processing.dagbag import DagBag

    (tmp_path / "moving.py").write_text(MOVING)
    (tmp_path / "team_defaults.py").write_text("import pendulum\nARGS = {'start_date': pendulum.now('UTC')}")
    monkeypatch.syspath_prepend(tmp_path)
    dags = DagBag(tmp_path / "moving.py").dags
    loaded_with, start = dags["ticks"].start_date, pendulum.datetime(2026, 3, 2, 12, 0, 7)
    period = daglab.let_pass(timedelta(days=3), *dags.values(), start=start)
    states = {dag_id: [made.states("export") for made in period.of(dag_id)] for dag_id in dags}
    assert states == {"intervals": [], "shared": [], "ticks": [["success"]] * 3, "days_ago": [["success"]] * 4}
    first, last = EngineState.current.cell.start_dates["shared"]
    assert (first, dags["ticks"].start_date) == (start, loaded_with) and last > start.add(days=2)


def test_a_backfill_on_the_command_line_takes_a_reprocess_setting():
    from daglab.cli import time_range

    with DAG("past", schedule="@daily", default_args={"depends_on_past": True}) as dag:
        noop()

    def backfill(reprocess):
        return time_range.asked_for(None, None, ("2026-03-02", "2026-03-03"), reprocess, None, {}, None)([dag])

    with pytest.raises(daglab.DaglabError, match="reprocess"):
        backfill(None)
    assert [made.state for made in backfill("Failed")] == ["success", "success"]


def test_a_time_sensor_waits_for_that_time_on_the_day_of_its_run():
    from airflow.providers.standard.sensors.time import TimeSensor

    with DAG("waits", schedule="0 5 * * *", start_date=march(1)) as dag:
        TimeSensor(task_id="six", target_time=march(1, 6).time(), deferrable=True, timeout=7200)
    period = daglab.let_pass(2 * DAY, dag, start=march(1))
    assert [(made.state, made.end.day, made.end.hour) for made in period] == [("success", 1, 6), ("success", 2, 6)]
