"""The cells that reset a lesson's inbox leave alone what a learner has put there."""

from pathlib import Path

import pytest

import daglab
from daglab.core.files import copy_files
from daglab.course.lessons import find_lessons
from daglab.course.notebooks import code_cells


@pytest.fixture
def cell_with(tmp_path, monkeypatch):
    """Go to a work folder, and return a function that runs a lesson's first cell with some text in it."""
    monkeypatch.chdir(tmp_path)

    def run(number, text):
        [lesson] = find_lessons([number])
        copy_files(lesson.files, tmp_path)
        names = {"__name__": "__main__"}
        exec(next(cell.source for cell in code_cells(lesson.notebook()) if text in cell.source), names)
        return names

    return run


def test_lesson_04_restores_the_shops_files_and_keeps_others(cell_with):
    inbox = cell_with("04", "scratch/thursday_inbox")["inbox"]
    (inbox / "mine.csv").write_text("mine")
    (inbox / "market.csv").write_text("repaired")
    cell_with("04", "scratch/thursday_inbox")
    assert (inbox / "mine.csv").read_text() == "mine"
    assert (inbox / "market.csv").read_bytes() == Path("data/sales/2026-03-05/market.csv").read_bytes()


def test_lesson_15_removes_the_uploads_of_any_day_and_keeps_others(cell_with):
    daglab.activate()
    names = cell_with("15", "def empty_inbox")
    empty_inbox, inbox = names["empty_inbox"].function, names["INBOX"]
    empty_inbox()
    for name in ("mine.csv", "done", "harbour.csv", "station.csv"):
        (inbox / name).touch()
    empty_inbox()
    assert [path.name for path in inbox.iterdir()] == ["mine.csv"]
