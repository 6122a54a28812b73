"""Adding lessons to a workshop's folder, or renewing them there. No file is removed, and no changed one replaced."""

import copy
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nbformat import NotebookNode

from daglab.core import courses, markdown
from daglab.core.errors import DaglabError
from daglab.core.files import checksum, offer, read_manifest, write_atomically
from daglab.core.progress import waiting_for
from daglab.course.execute import execute
from daglab.course.kernels import kernel_pool
from daglab.course.lessons import Lesson, find_lessons
from daglab.course.lint import is_stale
from daglab.course.notebooks import as_bytes, read_notebook, tags, with_local_links
from daglab.course.publish.pages import make_pages
from daglab.exercises.results import stored_results

MANIFEST = ".published.json"  # the checksum of each file as it was written, by path
_COPIES = ("live", "solved")
_MISSING = "not in this folder"


def publish(lessons: Sequence[Lesson], out: Path, run: bool = True, jobs: int | None = None) -> None:
    """Write the lessons' site, slides, guide and notebooks into `out`. `run` gives the solved copies outputs."""
    course = courses.current()
    try:
        manifest = read_manifest(out / MANIFEST)
        # The menu, the search and the guide also cover the lessons that were published here before.
        listed = [lesson for lesson in find_lessons() if lesson in lessons or f"site/{lesson.name}.html" in manifest]
        if stale := [lesson.name for lesson in listed if is_stale(lesson)]:
            raise DaglabError(f"The notebooks are behind their sources. First run: daglab build {' '.join(stale)}")
        write_atomically(out / MANIFEST, json.dumps(manifest))  # find out now whether the folder can be written
        notebooks = {lesson: read_notebook(lesson.built) for lesson in listed}

        pages = course.pages("reference/*.md")
        present = {*pages, *(lesson.built.name for lesson in listed)}

        new = {f"live/{lesson.built.name}": _for_live_coding(notebooks[lesson]) for lesson in listed}
        new |= _solved(listed, lessons if run else [], out, jobs)
        files = {name: as_bytes(_relinked(notebook, present)) for name, notebook in new.items()}
        beside = {name: path.read_bytes() for name, path in course.files().items()}
        for name, path in pages.items():
            text = path.read_text(encoding="utf-8-sig")
            beside[name] = with_local_links(text, "docs/reference", present, _MISSING).encode()
        files |= {f"{kind}/{name}": content for kind in _COPIES for name, content in beside.items()}
        _place(files, out, manifest)

        names = (f"{kind}/{lesson.built.name}" for kind in _COPIES for lesson in listed)
        copies = {name: notebook for name in names if (notebook := _readable(out / name))}
        _place(make_pages(course, notebooks, copies), out, manifest)
    except OSError as error:
        raise DaglabError(f"Cannot write {error.filename or out}: {error.strerror}.") from None


def _solved(
    lessons: Sequence[Lesson], to_run: Sequence[Lesson], out: Path, jobs: int | None
) -> Iterator[tuple[str, NotebookNode]]:
    """Yield each solved notebook by its path. One that is not to be run keeps the outputs that it has in `out`."""
    sources = {lesson: lesson.notebook(solved=True) for lesson in lessons}
    with kernel_pool(jobs) as pool:
        running = {lesson: pool.submit(_run_solved, lesson, sources[lesson]) for lesson in to_run}
        for lesson, solved in sources.items():
            name = f"solved/{lesson.built.name}"
            earlier = None if lesson in running else _readable(out / name)
            if not earlier or not any(cell.get("outputs") for cell in earlier.cells):
                with waiting_for(lesson.name):
                    solved = running[lesson].result() if lesson in running else solved
                print(f"solved    {lesson.name}", flush=True)
            elif [cell.get("id") for cell in earlier.cells] != [cell.id for cell in solved.cells]:  # hashes of sources
                print(f"Kept {out / name} for its outputs. It differs from the lesson: publish without --no-run.")
                continue
            else:
                for old, cell in zip(earlier.cells, solved.cells, strict=True):
                    cell.update({key: old[key] for key in ("outputs", "execution_count") if key in old})
            yield name, solved


def _relinked(notebook: NotebookNode, present: Collection[str]) -> NotebookNode:
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = with_local_links(cell.source, "notebooks", present, _MISSING)
    return notebook


def _run_solved(lesson: Lesson, solved: NotebookNode) -> NotebookNode:
    try:
        ran = execute(solved, lesson.files)
    except DaglabError as error:
        raise DaglabError(f"In the solved {lesson.name}, {error}") from None
    if wrong := [id for id, result in stored_results(ran).items() if result.outcome != "right"]:
        raise DaglabError(f"In the solved {lesson.name}, the course's own answer to {', '.join(wrong)} is not right.")
    return ran


def _for_live_coding(notebook: NotebookNode) -> NotebookNode:
    """Return a copy of a notebook with its code, headings, exercises and questions, but no prose or outputs."""
    live = copy.deepcopy(notebook)
    for cell in live.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            cell.metadata.pop("jupyter", None)
        elif "brief" not in tags(cell):
            headings = markdown.headings(cell.source)
            cell.source = "\n\n".join(f"{'#' * heading.level} {heading.text}" for heading in headings)
    live.cells = [cell for cell in live.cells if cell.source]
    return live


def _readable(path: Path) -> NotebookNode | None:
    with suppress(DaglabError):
        return read_notebook(path)
    return None


def _place(files: Mapping[str, bytes], out: Path, manifest: dict[str, str]) -> None:
    """Write the files, but keep and name each one that somebody has changed since it was published."""
    try:
        for name, content in sorted(files.items()):
            if offer(out / name, content, [manifest.get(name)]) == "kept":
                print(f"Kept {out / name}, which is yours or has your changes. Delete it to get a new one.")
            else:
                manifest[name] = checksum(content)
    finally:
        write_atomically(out / MANIFEST, json.dumps(manifest, indent=0, sort_keys=True))
