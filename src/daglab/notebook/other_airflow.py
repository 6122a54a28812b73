"""`daglab.on_airflow`: cut a DAG's source out of the cells that have run, and run it on another Airflow.

Importing this starts the engine.
"""

import ast
import linecache
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from types import CodeType
from typing import Any

from daglab.engine.startup import activate

activate()

from airflow.sdk import DAG
from IPython.core.getipython import get_ipython

from daglab.bridge import settings
from daglab.bridge.registry import paused_dag_ids
from daglab.core.errors import DaglabError
from daglab.core.frames import top_level_frame
from daglab.core.given import values_in
from daglab.core.progress import waiting_for
from daglab.core.repository import Repository
from daglab.engine import dag_test
from daglab.engine.scratch import scratch
from daglab.engine.state import EngineState
from daglab.exercises.front_end import executed_sources
from daglab.export import slicing
from daglab.export.statements import Cell
from daglab.real.messages import Settings
from daglab.real.packing import related_dag_ids
from daglab.record.run import Run
from daglab.versions import environments
from daglab.versions.differences import compared
from daglab.versions.jobs import DagFiles, Job, RunRequest, check_timeout, python_path
from daglab.versions.runner import Probe

_LOOPS = (ast.For, ast.While, ast.comprehension)


def on_airflow(
    release: str | None,
    dag: DAG | str,
    *,
    python: str | os.PathLike[str] | None = None,
    run_conf: dict[str, Any] | None = None,
    logical_date: datetime | None = None,
    scheduler: bool = False,
    compare: bool = True,
    timeout: float = 300,
) -> Run:
    """Run a DAG on another release of Airflow, then on daglab's, and return the first run with what differs.

    `release` is "2.11", "3.0", "3.1", "3.2" or "3.3", and is installed on first use. With None in its place, `python`
    names an interpreter whose Airflow and packages are used. A DAG that triggers, waits or updates an asset runs on
    that Airflow's real scheduler, and so does any with `scheduler`. With `compare=False` the DAG runs only there.
    """
    registry = EngineState.current.registry
    dag = dag if isinstance(dag, DAG) else registry.find(dag)
    EngineState.current.stubs.refuse_elsewhere(dag)
    dag_test.check_arguments(logical_date, run_conf=run_conf)
    check_timeout(timeout)
    installation = environments.find(release, python)
    registry.store_all(dag)
    files = _files_for(dag, related_dag_ids(registry, dag.dag_id), not python and installation.is_airflow_2)
    request = RunRequest(dag.dag_id, run_conf, logical_date or datetime.now(UTC))
    with waiting_for(f"Airflow {installation.version}"), Probe(installation, files, python_path(os.environ)) as probe:
        probe.load(job_for(files))
        (there,) = probe.run_all([request], scheduler, timeout)
    if compare and not there.block_reason:
        with scratch(as_it_is=True) as state:
            state.forget(list(state.journal))  # so that both start from an empty history
            here = dag_test.run_quietly(dag, run_conf=run_conf, logical_date=request.logical_date)
            there = compared(there, here)
    return dag_test.print_problems(there)


def job_for(files: DagFiles) -> Job:
    """Return a job with this process's Variables, Connections, pools and paused DAGs."""
    environment = values_in(os.environ)
    return Job(files.files, Settings(**settings.current()), environment, paused=paused_dag_ids())


def source_of(dag_ids: Iterable[str]) -> str:
    """Return a DAG file that defines these DAGs as the cells that have run so far do."""
    origins = EngineState.current.registry.origins
    notebook = slicing.parse(Cell(number, source) for number, source in enumerate(executed_sources()))
    frame = top_level_frame()
    now = _position(notebook, frame.f_code, frame.f_lineno) if frame else None
    roots = []
    for dag_id in dag_ids:
        origin = origins.get(dag_id)
        root = _position(notebook, origin.code, origin.line) if origin else None
        if not origin or root is None:
            raise DaglabError(f"Another Airflow needs the source of {dag_id}, and no cell of this notebook made it.")
        is_in_loop = any(isinstance(node, _LOOPS) for node in _outside_dag_blocks(notebook.statements[root].node))
        if origin.repeated or (is_in_loop and root == now):
            raise DaglabError(
                f"The statement that made {dag_id} can make several DAGs with that id, and a file holds only one. "
                "Make the DAG in a statement of its own."
            )
        roots.append(root)
    source = slicing.program_of(notebook, roots, len(notebook.statements) - 1 if now is None else now)
    if slicing.mentions_daglab(source):
        raise DaglabError("The DAG's code uses daglab, which another Airflow does not have.")
    return source


def _outside_dag_blocks(node: ast.AST) -> Iterable[ast.AST]:
    yield node
    for child in () if isinstance(node, ast.With) else ast.iter_child_nodes(node):
        yield from _outside_dag_blocks(child)


def _position(notebook: slicing.Notebook, code: CodeType, line: int) -> int | None:
    """Return the position of the statement at a line of the latest run of the cell that `code` comes from."""
    shell: Any = get_ipython()
    compiled = "".join(linecache.getlines(code.co_filename)).strip()
    for position, statement in reversed(list(enumerate(notebook.statements))):
        first = min(node.lineno for node in (statement.node, *getattr(statement.node, "decorator_list", ())))
        holds_line = first <= line <= (statement.node.end_lineno or first)
        if holds_line and shell.transform_cell(statement.cell.source).strip() == compiled:
            return position
    return None


def _files_for(dag: DAG, dag_ids: list[str], translate: bool) -> DagFiles:
    """Take the DAGs that files define from those files, and the others from the cells."""
    origins = EngineState.current.registry.origins
    paths = {dag_id: Path(origins[dag_id].code.co_filename) for dag_id in dag_ids if dag_id in origins}
    paths = {dag_id: path for dag_id, path in paths.items() if path.is_file() and "ipykernel" not in path.parent.name}
    repositories = {repository.dags: repository for repository in map(Repository.at, paths.values())}
    files = DagFiles.of_repositories(list(repositories.values()), translate) if repositories else DagFiles()
    if in_cells := [dag_id for dag_id in dag_ids if dag_id not in paths]:
        cells = DagFiles.of_source(source_of(in_cells), translate)
        linked: dict[str, str | Path] = {"repository": files.folder} if files.folder else {}
        linked |= {f"repository/{name}": content for name, content in files.files.items()}
        files.files, files.folder = linked | cells.files, None
        files.rewritten += cells.rewritten
        files.import_path.append(Path.cwd())
    return files
