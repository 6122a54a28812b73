"""Validating notebooks with nbval, each in a pytest process of its own."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from daglab.core import courses
from daglab.core.errors import DaglabError
from daglab.core.progress import waiting_for
from daglab.course.kernels import kernel_pool, scratch_folder
from daglab.course.lessons import find_lessons
from daglab.course.notebooks import (
    cell_name,
    code_cells,
    read_notebook,
    rough_seconds,
    uses_a_real_airflow,
    visible_files,
)

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class CellResult:
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""
    detail: str = ""


@dataclass(frozen=True)
class NotebookResult:
    path: Path
    cells: tuple[CellResult, ...] = ()
    error: str | None = None  # why it could not be checked
    junit: Element | None = None  # the test suite that pytest wrote

    @property
    def failures(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.outcome == "failed"]

    @property
    def exit_code(self) -> int:
        return 2 if self.error else 1 if self.failures else 0

    def __str__(self) -> str:
        name = os.path.relpath(self.path) if self.path.is_relative_to(Path.cwd()) else self.path
        if self.error:
            return f"ERROR   {name}: {self.error}"
        skipped = sum(cell.outcome == "skipped" for cell in self.cells)
        counts = f"{len(self.cells) - skipped - len(self.failures)} of {len(self.cells)} cells passed"
        if skipped:
            counts += f", {skipped} skipped"
        if not self.failures:
            return f"ok      {name}: {counts}"
        lines = [f"FAILED  {name}: {counts}"]
        for cell in self.failures:
            lines += ["", f"  {cell.name}: {cell.message}", *(f"    {line}" for line in cell.detail.splitlines())]
        return "\n".join(lines) + "\n"


def find_notebooks(names: Sequence[str]) -> list[Path]:
    """Return the notebooks that files, folders and lesson numbers name. With no name, return the course's."""
    if not names:
        return courses.current().built()
    found: list[Path] = []
    for name in names:
        path = Path(name)
        if path.is_dir():
            inside = [file for file in visible_files(path) if file.suffix.lower() == ".ipynb"]
            if not inside:
                raise DaglabError(f"There is no notebook in {name}.")
            found += inside
        elif path.exists():
            found.append(path)
        elif name[:1].isdigit() and name == path.stem:
            found += [lesson.built for lesson in find_lessons([name])]
        else:
            raise DaglabError(f"There is no file {name}.")
    return list(dict.fromkeys(path.absolute() for path in found))


def _read_masks(path: Path) -> str:
    """Return the text of a file of nbval's patterns to mask, or raise an error if nbval could not use it."""
    from nbval.plugin import get_sanitize_patterns

    try:
        text = path.read_text(encoding="utf-8-sig")
        patterns = [re.compile(regex).sub(replacement, "") for regex, replacement in get_sanitize_patterns(text)]
    except (OSError, UnicodeDecodeError, re.error) as error:
        raise DaglabError(f"Cannot use the patterns in {path}: {error}.") from None
    if not patterns:
        raise DaglabError(f"{path} has no line `regex: ...` followed by a line `replace: ...`.")
    return text


def check(
    paths: Sequence[Path], jobs: int | None = None, timeout: float = 300, sanitize: Path | None = None
) -> Iterator[NotebookResult]:
    """Validate the notebooks side by side, and yield their results in the order given.

    The longest start first, so that none is left to run alone at the end. One that uses a real scheduler mostly waits,
    so by default it earns one more job than there are cores.
    """
    costs = {}
    for path in paths:
        with suppress(DaglabError):  # check_one reports it
            notebook = read_notebook(path)
            costs[path] = rough_seconds(notebook), any(map(uses_a_real_airflow, code_cells(notebook)))
    with kernel_pool(jobs, extra=any(waits for _, waits in costs.values())) as pool:
        longest_first = sorted(paths, key=lambda path: costs.get(path, (0, False)), reverse=True)
        running = {path: pool.submit(check_one, path, timeout, sanitize) for path in longest_first}
        for path in paths:
            with waiting_for(path.name):
                result = running[path].result()
            yield result


def check_one(path: Path, timeout: float = 300, sanitize: Path | None = None) -> NotebookResult:
    """Validate one notebook. `timeout` is for each cell, and `sanitize` is a file of patterns to mask."""
    try:
        notebook = read_notebook(path)
    except DaglabError as error:
        return NotebookResult(path, error=str(error))
    language = str(notebook.metadata.get("kernelspec", {}).get("language", "python"))
    if language.lower() != "python":
        return NotebookResult(path, error=f"It is written in {language}, and only Python notebooks can be checked.")
    if not code_cells(notebook):
        return NotebookResult(path)
    # A lesson runs beside a copy of its data. Any other notebook runs where it is, as it would in Jupyter.
    course = courses.of_lesson(path)
    is_lesson = path.resolve().parent == course.root / "notebooks"
    with scratch_folder(course.files() if is_lesson else None) as scratch:
        (scratch / "notebook.ipynb").write_text(json.dumps(notebook))
        (scratch / "pytest.ini").touch()
        command = [sys.executable, "-m", "pytest", "notebook.ipynb", "--noconftest", "--assert=plain", "-q"]
        command += ["-p", "daglab.course.nbval_plugin", "-p", "nbval.plugin", "-p", "no:cacheprovider", "--color=no"]
        command += [f"--nbval-cell-timeout={timeout}", "--junit-xml=results.xml"]
        command += [f"--kernel-folder={scratch / 'work' if is_lesson else path.absolute().parent}"]
        if sanitize:
            (scratch / "masks.cfg").write_text(_read_masks(sanitize))
            command.append("--nbval-sanitize-with=masks.cfg")
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        env["TMPDIR"] = str(scratch)  # nbval kills its kernel, which then cannot remove its Airflow home
        done = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True, errors="replace")
        results = scratch / "results.xml"
        if done.returncode not in (0, 1) or not results.exists():
            return NotebookResult(path, error=f"nbval could not run it:\n{(done.stdout + done.stderr)[-2000:]}")
        suite = ElementTree.parse(results).getroot()[0]
    suite.set("name", os.path.relpath(path))
    for case, cell in zip(suite, code_cells(notebook), strict=False):
        case.attrib.update(classname=os.path.relpath(path), name=_NOT_XML.sub("?", cell_name(notebook, cell)))
    return NotebookResult(path, tuple(map(_cell_result, suite)), junit=suite)


def _cell_result(case: Element) -> CellResult:
    for fault in (*case.iter("failure"), *case.iter("error")):
        message, _, detail = (fault.text or "").partition("\n")
        return CellResult(case.attrib["name"], "failed", message, detail)
    return CellResult(case.attrib["name"], "passed" if case.find("skipped") is None else "skipped")


def write_junit(results: Sequence[NotebookResult], path: Path) -> None:
    """Join the suites that pytest wrote into one file. A notebook that could not be checked is a suite of one error."""
    root = Element("testsuites", name="daglab check")
    for result in results:
        if result.junit is not None:
            root.append(result.junit)
        elif result.error:
            name = os.path.relpath(result.path)
            suite = SubElement(root, "testsuite", name=name, tests="1", errors="1", failures="0", skipped="0")
            case = SubElement(suite, "testcase", classname=name, name="notebook")
            SubElement(case, "error", message=_NOT_XML.sub("?", result.error))
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
