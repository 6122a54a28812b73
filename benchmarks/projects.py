"""Work on a repository, through each interface, at the usual size and at ten times that. `run.py --parts projects`."""

import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import DAGLAB, command, kernel, timed

SHAPES = (Path(__file__).parent / "shapes.py").read_text()
DAILY = """
from datetime import datetime
from airflow.sdk import DAG

with DAG("daily", schedule="@daily", start_date=datetime(2026, 1, 1)):
    fan_out(5)
"""
MOVING = """
import pendulum
from airflow.sdk import DAG, CronDataIntervalTimetable

yesterday = pendulum.yesterday()
with DAG("moving", schedule=CronDataIntervalTimetable("0 2 * * *", "UTC"), start_date=yesterday):
    fan_out(5)
"""


def features(times):
    """Yield each feature's name with the files of its repository, its Python call and its command."""
    days, size = 7 * times, 20 * times
    yield (
        "Load 10 files, and run one DAG",
        [f"dag = build('chain', 5)\ndag.dag_id = 'one_{number}'" for number in range(10 * times)],
        "daglab.run('one_0')",
        ["run", "--dag", "one_0"],
    )
    yield (
        "A stubbed map of 20",
        [f"dag = build('fan_out', {size})"],
        f"daglab.stub('step', 1); daglab.run('fan_out_{size}')",
        ["run", "--stub", "step=1"],
    )
    yield (
        "A chain of 20 with all but one task stubbed",
        [f"dag = build('chain', {size})"],
        f"daglab.stub('*', but='step'); daglab.run('chain_{size}')",
        ["run", "--only", "step"],
    )
    yield (
        "`explore`, 20 tasks",
        [f"dag = build('branches', {size})"],
        f"daglab.explore('branches_{size}')",
        ["explore"],
    )
    yield (
        "7 days of a daily DAG of 5 instances",
        [DAILY],
        f"daglab.let_pass(timedelta(days={days}), 'daily', start=datetime(2026, 1, 1, tzinfo=UTC))",
        ["run", "--let-pass", f"{days}d", "--start", "2026-01-01"],
    )
    yield (
        "The same with a start_date that moves at each parse",
        [MOVING],
        f"daglab.let_pass(timedelta(days={days}), 'moving')",
        ["run", "--let-pass", f"{days}d"],
    )
    first = date(2026, 1, 1) - timedelta(days=days - 1)
    yield (
        "A backfill of 7 days",
        [DAILY.replace("2026", "2020")],
        f"daglab.backfill('daily', datetime.fromisoformat('{first}'), datetime(2026, 1, 1))",
        ["run", "--backfill", str(first), "2026-01-01"],
    )


def through_each_interface(root, cell, files, call, words):
    imports = "import daglab; from datetime import UTC, datetime, timedelta"
    (root / "dags").mkdir()
    for number, text in enumerate(files):
        (root / "dags" / f"file_{number}.py").write_text(f"{SHAPES}\n{text}\n")
    (root / "pytest.ini").write_text("[pytest]\ndaglab_path = .\n")
    (root / "test_it.py").write_text(f"{imports}\n\ndef test_it(dags):\n    {call}\n")
    cell(f"{imports}; daglab.unstub('*'); daglab.reset(forget_dags=True)")
    return [
        timed(cell, f"daglab.load({str(root)!r}); {call}"),
        timed(command, *DAGLAB, words[0], root, *words[1:]),
        timed(command, sys.executable, "-m", "pytest", root),
    ]


def rows():
    with kernel() as cell:
        cell("%load_ext daglab")
        cell(f"{SHAPES}\nbuild('fan_out', 5).test()")
        for sizes in zip(features(1), features(10), strict=True):
            seconds = []
            for _, *feature in sizes:
                with TemporaryDirectory() as name:
                    seconds.append(through_each_interface(Path(name), cell, *feature))
            yield sizes[0][0], *(f"{usual:.1f} and {large:.1f}" for usual, large in zip(*seconds, strict=True))
