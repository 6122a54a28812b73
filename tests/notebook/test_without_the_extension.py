"""A new kernel in a work folder, under a front end that only runs cells."""

import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from daglab.course import progress, workspace
from daglab.exercises import catalog
from daglab.exercises.results import stored_results

ID = "00.count_sales"
# Holds the lock that a cell waits for while Airflow loads, and interrupts the next cell as it waits.
INTERRUPT_THE_NEXT_CELL = """
import signal, threading, time
background = get_ipython()._daglab
background._turn.acquire()

def interrupt(cells=background._cells):
    while background._cells == cells:
        time.sleep(0.05)
    time.sleep(0.5)
    get_ipython().events.register("post_run_cell", release)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

def release(_):
    get_ipython().events.unregister("post_run_cell", release)
    background._turn.release()

threading.Thread(target=interrupt).start()
"""
# Redirects stdout under that lock, as the warm-up does, until the next cell has arrived.
REDIRECT_UNTIL_THE_NEXT_CELL = """
import contextlib, io

def warm_up(cells=background._cells):
    with background._turn, contextlib.redirect_stdout(io.StringIO()):
        has_begun.set()
        while background._cells == cells:
            time.sleep(0.05)

has_begun = threading.Event()
threading.Thread(target=warm_up).start()
_ = has_begun.wait()
"""
# Python ends while the warm-up runs. The handler that is registered first runs last.
END_DURING_THE_WARM_UP = """
import atexit, sys, threading, time
from IPython.core.interactiveshell import InteractiveShell

seen = []
atexit.register(lambda: print(*seen, sep=", ", file=sys.__stdout__, flush=True))
InteractiveShell.instance().extension_manager.load_extension("daglab.notebook.extension")
from daglab.notebook import extension

def show_slowly(run):
    has_begun.set()
    time.sleep(1)
    from airflow import settings
    seen.extend([run.state, "open" if settings.engine else "closed"])

has_begun, extension._show_run = threading.Event(), show_slowly
has_begun.wait()
"""
STEPS = {
    "load": "%load_ext daglab",
    "check": f'daglab.check("{ID}")',
    "prepare": INTERRUPT_THE_NEXT_CELL,
    "interrupted": "print('It ran')",
    "after": "print('It ran')",
    "redirect": REDIRECT_UNTIL_THE_NEXT_CELL,
    "during the warm-up": "print('It ran')",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    workspace.prepare(folder)
    lesson = nbformat.read(folder / "00_start_here.ipynb", 4)
    next(cell for cell in lesson.cells if f"# Exercise {ID}" in cell.source).source = catalog.answers(ID).solution
    nbformat.write(lesson, folder / "00_start_here.ipynb")
    return folder


@pytest.fixture(scope="module")
def cells(folder):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in STEPS.values()])
    NotebookClient(notebook, timeout=600, allow_errors=True).execute(cwd=folder)
    return dict(zip(STEPS, notebook.cells, strict=True))


def test_a_check_alone_judges_the_saved_answer_and_says_so(cells):
    assert stored_results({"cells": [cells["check"]]})[ID].outcome == "right"
    assert "as it is saved in 00_start_here.ipynb" in cells["check"].outputs[0].data["text/plain"]


def test_an_answer_found_right_counts_with_no_output_saved(cells, folder):
    assert progress.read(folder).lessons[0].exercises[ID].outcome == "right"


def test_an_interrupt_while_airflow_loads_ends_the_cell_with_one_line(cells):
    [error] = cells["interrupted"].outputs
    assert (error.ename, error.traceback) == ("KeyboardInterrupt", ["Interrupted. Run it again when you are ready."])
    assert [output.text for output in cells["after"].outputs] == ["It ran\n"]


def test_the_database_is_closed_only_after_the_warm_up():
    done = subprocess.run([sys.executable, "-c", END_DURING_THE_WARM_UP], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "success, open\n"), done.stderr


def test_a_cell_that_arrives_during_the_warm_up_prints_under_itself(cells):
    assert [output.text for output in cells["during the warm-up"].outputs] == ["It ran\n"]
