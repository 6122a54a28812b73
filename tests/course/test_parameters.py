"""Lessons take other parameters from papermill, and bear being run again in the same kernel."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook
from papermill.translators import translate_parameters
from streams import text_by_stream

from daglab.course.execute import execute
from daglab.course.lessons import find_lessons
from daglab.course.notebooks import cell_name, code_cells, output_text, read_notebook, tags, write_notebook


@pytest.mark.slow
@pytest.mark.parametrize("lesson", find_lessons(), ids=lambda lesson: lesson.name)
def test_lesson_runs_with_other_parameters_and_then_again(lesson):
    notebook = lesson.notebook()
    again = copy.deepcopy(code_cells(notebook))
    for cell in again:
        cell.id += "-again"
        if "parameters" in tags(cell):  # papermill injects them only once
            cell.source += "\n" + translate_parameters("python3", "python", lesson.other_parameters)
    notebook.cells += again

    ran = execute(notebook, lesson.files, lesson.other_parameters)

    texts = [text_by_stream(cell) for cell in code_cells(ran)]
    first, second = texts[: len(again)], texts[len(again) :]
    for cell, once, twice in zip(code_cells(ran), first, second, strict=False):
        is_writefile = cell.source.startswith("%%writefile")  # which says "Overwriting" the second time
        assert twice == once or is_writefile, f"{cell_name(ran, cell)} differs the second time"
    stored = [text_by_stream(cell) for cell in code_cells(read_notebook(lesson.built))]
    assert first != stored, "other_parameters changed no output"


def test_the_papermill_command_passes_a_meant_error_and_fails_on_another(tmp_path):
    cells = [
        new_code_cell("%load_ext daglab"),
        new_code_cell("shops = 3", metadata={"tags": ["parameters"]}),
        new_code_cell("raise KeyError('meant')", metadata={"tags": ["raises-exception"]}),
        new_code_cell("print(12 // shops)"),
    ]
    write_notebook(new_notebook(cells=cells, metadata={"language_info": {"name": "python"}}), tmp_path / "in.ipynb")

    def papermill(shops):
        command = [Path(sys.executable).with_name("papermill"), "in.ipynb", "out.ipynb", "-k", "python3"]
        done = subprocess.run([*command, "-p", "shops", shops], cwd=tmp_path, capture_output=True)
        return done.returncode, [
            output_text(cell.outputs) for cell in code_cells(read_notebook(tmp_path / "out.ipynb"))
        ]

    code, (*_, meant, last) = papermill("4")
    assert (code, last) == (0, "3\n")
    assert "meant" in meant
    code, (*_, last) = papermill("0")
    assert (code, last.partition(":")[0]) == (1, "ZeroDivisionError")
