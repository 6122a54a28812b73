"""Which cell is the learner's latest attempt at an exercise."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from daglab.exercises import catalog
from daglab.exercises.results import MARKER, lesson_number
from daglab.exercises.sources import dag_ids, source_of

# IPython's own history will not do: it lacks cell ids, and nbval runs cells without it.
_EXECUTED: list[tuple[str | None, str]] = []


def remember(info: Any) -> None:
    """For IPython's pre_run_cell event, which fires also for a cell that goes on to raise."""
    _EXECUTED.append((info.cell_id, info.raw_cell))


def exercise_of(source: str, folder: Path) -> str | None:
    """The exercise of this lesson that a cell answers: by its marker line or, failing that, the DAG it defines."""
    known = catalog.exercises(folder)
    for marked in re.findall(MARKER, source):
        if marked in known:
            return str(marked)
    if defined := dag_ids(source):
        for id, exercise in known.items():
            if defined & dag_ids(source_of(exercise.solution)):
                return id
    return None


def in_notebook(notebook: Mapping[str, Any]) -> dict[str, str]:
    """The answers in a saved notebook, by id, whatever became of its file name, metadata, tags and order.

    Of several cells for one exercise, the one that was executed last counts, as it did for the learner.
    """
    folder = catalog.folder_of(lesson_number(notebook) or "this notebook")
    cells = sorted(
        (cell for cell in notebook["cells"] if cell["cell_type"] == "code"),
        key=lambda cell: cell.get("execution_count") or 0,
    )
    sources = ("".join(cell["source"]) for cell in cells)
    return {id: source for source in sources if (id := exercise_of(source, folder))}


def latest(id: str) -> str | None:
    """The source of the attempt that was executed last. A cell once known as the exercise's stays so."""
    folder = catalog.folder_of(id)
    attempt, owners = None, dict[str | None, str | None]()
    for cell_id, source in _EXECUTED:
        asks_daglab = source.lstrip().startswith("daglab.")  # a spare cell may hold an attempt, then a check
        owner = exercise_of(source, folder) or (None if asks_daglab else owners.get(cell_id))
        if cell_id:
            owners[cell_id] = owner
        if owner == id:
            attempt = source
    return attempt
