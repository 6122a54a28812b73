import copy
import json

import pytest
from nbformat.v4 import new_code_cell

from daglab.course.lessons import find_lessons
from daglab.course.notebooks import read_notebook


@pytest.fixture(scope="session")
def hand_in():
    """Saves a lesson's notebook with answers in its exercise cells, and more cells at its top."""
    built = {lesson.name[:2]: read_notebook(lesson.built) for lesson in find_lessons(["00", "01"])}

    def save(path, answers=None, added=(), lesson="01", change=lambda notebook: None, **text_options):
        notebook = copy.deepcopy(built[lesson])
        for id, source in (answers or {}).items():
            [cell] = [cell for cell in notebook.cells if cell.source.startswith(f"# Exercise {id}\n")]
            cell.source = source
        notebook.cells[:0] = map(new_code_cell, added)
        change(notebook)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False), **{"encoding": "utf-8", **text_options})
        return path

    return save


@pytest.fixture(scope="session")
def checksums():
    return lambda folder: {path: (path.is_file() and hash(path.read_bytes())) for path in folder.rglob("*")}
