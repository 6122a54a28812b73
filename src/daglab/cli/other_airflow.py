"""`daglab run --airflow` and `--python`: run DAGs from files on another Airflow."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daglab.cli.options import LoadOptions, StubOptions
from daglab.core.errors import DaglabError
from daglab.core.repository import Repository

if TYPE_CHECKING:
    from daglab.record.run import Run
    from daglab.versions.runner import Parsed

_TIMEOUT = 300


@dataclass(frozen=True)
class AirflowOptions:
    """Which other Airflow runs the DAGs, and how."""

    airflow: Annotated[
        str | None,
        typer.Option(metavar="RELEASE", help="Run on 2.11, 3.0, 3.1, 3.2 or 3.3, which is installed on first use."),
    ] = None
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="Run on the Airflow and the packages of this Python.")
    ] = None
    compare: Annotated[
        bool | None,
        typer.Option(help="Run again on daglab's Airflow, and say what differs. The default with --airflow."),
    ] = None
    scheduler: Annotated[
        bool, typer.Option("--scheduler", help="Use the other Airflow's real scheduler, whatever the DAG does.")
    ] = False
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help=f"Stop a run on the other Airflow. Default: {_TIMEOUT}.")
    ] = None

    def __post_init__(self) -> None:
        if self.airflow is not None and self.python is not None:
            raise DaglabError("Give --airflow or --python, not both.")
        if not self.is_given and (self.compare is not None or self.scheduler or self.timeout is not None):
            raise DaglabError("--compare, --scheduler and --timeout need another Airflow: add --airflow or --python.")

    @property
    def is_given(self) -> bool:
        return self.airflow is not None or self.python is not None

    @property
    def compares(self) -> bool:
        """Whether the DAG also runs on daglab's Airflow. A team's own environment does its work only once."""
        return self.airflow is not None if self.compare is None else self.compare


def run_there(
    repositories: Sequence[Repository],
    dag_ids: Sequence[str],
    conf: dict[str, Any],
    logical_date: datetime,
    chosen: AirflowOptions,
    load_options: LoadOptions,
    stub_options: StubOptions,
) -> list["Run"]:
    """Run the named DAGs, or else the only one, on the other Airflow, and return their records."""
    from daglab.core.progress import waiting_for
    from daglab.real.messages import Settings
    from daglab.versions import environments, jobs
    from daglab.versions.runner import Probe

    if stub_options.stubs():
        raise DaglabError(
            "Stubs hold only on daglab's own Airflow, and another would do those tasks' real work. Nothing was run."
        )
    timeout = _TIMEOUT if chosen.timeout is None else chosen.timeout
    jobs.check_timeout(timeout)
    given = load_options.given()
    if (note := given.note_on_ignored()) and not chosen.compares:  # or the engine says so
        print(f"daglab: {note}", file=sys.stderr)
    installation = environments.find(chosen.airflow, chosen.python)
    files = jobs.DagFiles.of_repositories(repositories, translate=not chosen.python and installation.is_airflow_2)
    environment = given.unshadowed_environment
    with Probe(installation, files, jobs.python_path(environment), environment) as probe:
        with waiting_for(f"Airflow {installation.version} to load the DAGs"):
            parsed = probe.load(jobs.Job(files.files, Settings(given.variables, given.connections, given.pools)))
        main_folder = probe.dags_folder / "0" if len(repositories) > 1 else probe.dags_folder
        dag_ids = dag_ids or [_only_dag(parsed, repositories[0], main_folder, installation.version)]
        probe.require_dags(dag_ids)
        for file, error in parsed.import_errors.items():
            print(f"daglab: not loaded on Airflow {installation.version}: {file.name}: {error}", file=sys.stderr)
        requests = [jobs.RunRequest(dag_id, conf, logical_date) for dag_id in dag_ids]
        with waiting_for(f"the run on Airflow {installation.version}"):
            return probe.run_all(requests, chosen.scheduler, timeout)


def _only_dag(parsed: "Parsed", repository: Repository, folder: Path, version: str) -> str:
    """Return the id of the one DAG in the file or folder that was named."""
    from daglab.explain.errors import shown

    is_inside = repository.dags in repository.asked.parents
    asked = folder / repository.asked.relative_to(repository.dags) if is_inside else folder
    found = [dag_id for dag_id, file in parsed.files.items() if file.is_relative_to(asked)]
    name = shown(repository.asked)
    if len(found) > 1:
        raise DaglabError(f"{name} defines several DAGs: {', '.join(found)}. Choose one with --dag.")
    errors = [f"{file.name}: {error}" for file, error in parsed.import_errors.items() if file.is_relative_to(asked)]
    if errors and not found:
        raise DaglabError(f"Airflow {version} cannot load " + "\n  ".join(errors))
    if not found:
        raise DaglabError(f"{name} defines no DAG on Airflow {version}.")
    return found[0]
