"""Running a notebook with papermill, and keeping only the outputs that repeat."""

import copy
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.engines import NBClientEngine

from daglab.core.errors import DaglabError
from daglab.core.progress import NO_PROGRESS
from daglab.course.kernels import manager_class, scratch_folder
from daglab.course.notebooks import cell_name, tags, without_colour
from daglab.explain.masking import MASK_ALL

CELL_TIMEOUT = 300


def run_papermill(
    notebook: NotebookNode, manager: type, parameters: dict[str, Any] | None = None, **options: Any
) -> NotebookNode:
    """Run a notebook on a kernel of that manager class. `options` go to papermill and on to nbclient."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # its failures reach us as exceptions
    prepared = papermill.execute_notebook(notebook, None, parameters, prepare_only=True, kernel_name="python3")
    # execute_notebook() raises for any stored error, even in a `raises-exception` cell, so call its engine directly.
    return NBClientEngine.execute_notebook(
        prepared,
        kernel_name="python3",
        progress_bar=False,
        start_timeout=CELL_TIMEOUT,
        kernel_manager_class=manager,
        record_timing=False,
        **options,
    )


def execute(
    notebook: NotebookNode,
    files: Mapping[str, Path],
    parameters: dict[str, Any] | None = None,
    timeout: int = CELL_TIMEOUT,
) -> NotebookNode:
    """Run a notebook beside copies of `files`, and return a copy of it with outputs.

    An error in a cell that is not tagged `raises-exception` stops the run, and is raised as a `DaglabError`.
    """
    started: list[NotebookNode] = []

    def last_cell() -> str:
        names = (cell_name(notebook, cell) for cell in notebook.cells if cell.id == started[-1].id)
        return next(names, "The cell of injected parameters")

    variables = os.environ | {MASK_ALL: "1", NO_PROGRESS: "1"}
    with scratch_folder(files) as scratch:
        try:
            ran = run_papermill(
                notebook,
                manager_class(AsyncKernelManager, scratch, scratch / "work", env=variables),
                parameters,
                execution_timeout=timeout,
                on_cell_execute=lambda cell, cell_index: started.append(cell),
            )
        except CellTimeoutError:
            raise DaglabError(f"{last_cell()} was still running after {timeout} s.") from None
        except DeadKernelError:
            raise DaglabError(f"{last_cell()} killed its kernel.") from None
    if ran.metadata.papermill["exception"]:
        raise DaglabError(f"{last_cell()} raised {_error_of(started[-1])}")
    result = copy.deepcopy(notebook)
    ran_by_id = {cell.id: cell for cell in ran.cells}
    for cell in result.cells:
        if cell.cell_type == "code":
            cell.execution_count = ran_by_id[cell.id].execution_count
            cell.outputs = _repeatable(ran_by_id[cell.id].outputs)
            if "raises-exception" in tags(cell) and not any(output.output_type == "error" for output in cell.outputs):
                raise DaglabError(f"{cell_name(result, cell)} is tagged raises-exception but raised nothing.")
    return result


def _error_of(cell: NotebookNode) -> str:
    for error in cell.outputs:
        if error.output_type == "error":
            traceback = without_colour("\n".join(frame for frame in error.traceback if not _in_library(frame)))
            return f"{error.ename}: {error.evalue}\nIf it is meant to, tag it raises-exception.\n{traceback}"
    return "an error."


def _repeatable(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join streams, whose pieces depend on timing, and drop library frames, which name this machine's paths."""
    kept: list[NotebookNode] = []
    streams: dict[str, NotebookNode] = {}
    for output in outputs:
        if output.output_type != "stream":
            streams.clear()
        elif streams.setdefault(output.name, output) is not output:
            streams[output.name].text += output.text
            continue
        if output.output_type == "error":
            output.traceback = [frame for frame in output.traceback if not _in_library(frame)]
        kept.append(output)
    return kept


def _in_library(frame: str) -> bool:
    return without_colour(frame).lstrip().startswith(("File ", "[... skipping"))
