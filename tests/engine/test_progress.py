"""A call that takes more than a few seconds shows a line of progress, and wipes it when it ends."""

import os
import select
from contextlib import contextmanager

import pendulum
import pytest

import daglab
from daglab.core import progress

WIPE = "\r\033[K"


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", 0.0001)


@contextmanager
def on_a_terminal():
    """Yield the screen's end of a terminal on standard error, and a list that gets the lines shown on it."""
    screen, terminal = os.openpty()
    stderr, lines = os.dup(2), []
    os.dup2(terminal, 2)
    try:
        yield screen, lines
    finally:
        os.dup2(stderr, 2)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    lines += shown.decode().removesuffix("end").split(WIPE)[1:]
    for descriptor in (screen, terminal, stderr):
        os.close(descriptor)


def daily_map():
    from airflow.sdk import DAG, task

    with DAG("daily", schedule="@daily") as dag:
        task(lambda x: x, task_id="each").expand(x=[1, 2, 3])
    return dag


def test_a_backfill_counts_its_tries_and_runs(run):
    with on_a_terminal() as (_, lines):
        daglab.backfill(daily_map(), pendulum.datetime(2026, 3, 2), pendulum.datetime(2026, 3, 3))
    assert lines[0] == "Task tries ended: 0; runs ended: 0 of 2"
    assert "Task tries ended: 6; runs ended: 2 of 2" in lines
    assert lines[-1] == ""


def test_a_run_and_a_clear_each_count_their_own_tries(run):
    with on_a_terminal() as (_, lines):
        tested = daily_map().test()
    assert lines[-2:] == ["Task tries ended: 3; runs ended: 1 of 1", ""]
    with on_a_terminal() as (_, lines):
        daglab.clear(tested, "each", map_index=1)
    assert lines[-2:] == ["Task tries ended: 1; runs ended: 1 of 1", ""]


def test_an_interrupted_wait_is_wiped_too(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN", 0.2)
    with on_a_terminal() as (screen, lines), pytest.raises(KeyboardInterrupt), progress.waiting_for("lunch"):
        select.select([screen], [], [], 60)
        raise KeyboardInterrupt
    assert lines[0].startswith("Waiting for lunch: ")
    assert lines[-1] == ""


def test_nothing_is_written_to_a_log_file(run, capfd):
    daily_map().test()
    assert capfd.readouterr() == ("", "")


def test_in_a_cell_a_wait_shows_only_html_which_nbval_does_not_compare(kernel):
    output = kernel("""
        from unittest import mock
        from daglab.core import progress

        with mock.patch.object(progress, "QUIET_SECONDS", 0), progress.waiting_for("<lunch>"):
            time.sleep(3)
    """)
    assert (output.stdout, output.stderr) == ("", "")
    assert output.displayed[0]["text/html"].startswith("<div>Waiting for &lt;lunch&gt;: ")
    assert output.displayed[-1] == {"text/html": "<div></div>"}
    assert {kind for data in output.displayed for kind in data} == {"text/html"}
