"""`daglab run`: run DAGs from files in the in-process engine."""

import json
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from daglab.cli import options, time_range
from daglab.cli.loading import load_dags
from daglab.cli.other_airflow import AirflowOptions, run_there
from daglab.core.errors import DaglabError
from daglab.core.repository import Repository

if TYPE_CHECKING:
    from airflow.sdk import DAG

    from daglab.record.period import Period
    from daglab.record.run import Run

_CONF_EXAMPLE = """'{"day": "2026-03-02"}'"""


def run(
    path: options.Source,
    dag: Annotated[list[str] | None, typer.Option(metavar="ID", help="Which DAG. Several run in order.")] = None,
    conf: Annotated[str, typer.Option(metavar="JSON", help="The run's conf, a JSON object.")] = "{}",
    logical_date: Annotated[str | None, typer.Option(metavar="DATE", help="ISO 8601; UTC unless it says.")] = None,
    also: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A file with DAGs that it starts.")] = None,
    let_pass: Annotated[
        str | None, typer.Option(metavar="TIME", help="Follow the schedules for, say, 7d or 12h.")
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="DATE", help="When that time starts. Default: now.")] = None,
    backfill: Annotated[tuple[str, str] | None, typer.Option(metavar="FROM TO", help="Backfill these dates.")] = None,
    reprocess: Annotated[
        str | None,
        typer.Option("--reprocess", "--reprocess-behavior", metavar="WHICH", help="none, failed or completed."),
    ] = None,
    *,
    load_options: options.LoadOptions,
    stub_options: options.RunStubOptions,
    output: options.OutputOptions,
    other: AirflowOptions,
) -> None:
    """Run a DAG from a file or a repository. Exit 0: the run succeeded; 1: it did not; 2: it could not run."""
    run_conf = options.parse_json(conf, "--conf", _CONF_EXAMPLE)
    if not isinstance(run_conf, dict):
        raise DaglabError(f"--conf must be a JSON object, like {_CONF_EXAMPLE}.")
    date = options.parse_date(logical_date, "--logical-date") if logical_date else None
    run_period = time_range.asked_for(let_pass, start, backfill, reprocess, date, run_conf, output.picture)
    repositories = list(dict.fromkeys(Repository.at(source) for source in (path, *(also or ()))))
    if other.is_given:
        if run_period:
            raise DaglabError("--let-pass and --backfill need virtual time, which only daglab's own Airflow has.")
        date = date or datetime.now(UTC)
        records = run_there(repositories, dag or (), run_conf, date, other, load_options, stub_options)
        if other.compares and not records[-1].block_reason:
            records = _compared(records, repositories, load_options, run_conf=run_conf, logical_date=date)
        report(records, output)
        raise typer.Exit(_exit_code(records))
    with load_dags(repositories, dag or (), load_options, stub_options) as (loaded, dags):
        if not dag and len(dags) > 1:
            names = ", ".join(found.dag_id for found in dags)
            raise DaglabError(f"{loaded.name} defines several DAGs: {names}. Choose one with --dag.")
        if run_period:
            period = run_period(dags)
        else:
            date = date or datetime.now(UTC)  # one for all, so that a sensor finds the run before it
            records = [_run(found, run_conf=run_conf, logical_date=date) for found in dags]
    if run_period:
        _report_period(period, output)
        raise typer.Exit(_exit_code(period.roots))
    report(records, output)
    for found, record in zip(dags, records, strict=True):
        _advise(Path(found.fileloc), record, is_alone=loaded.repository.is_lone_file)
    raise typer.Exit(_exit_code(records))


def _exit_code(records: Sequence["Run"]) -> int:
    return 0 if records and all(record.state == "success" and not record.block_reason for record in records) else 1


def _compared(
    records: list["Run"], repositories: Sequence[Repository], load_options: options.LoadOptions, **arguments: Any
) -> list["Run"]:
    """Make the runs again on daglab's Airflow, and return the other Airflow's records with what differs."""
    from daglab.versions.differences import compared

    try:
        with load_dags(repositories, [run.dag_id for run in records], load_options, options.StubOptions()) as (_, dags):
            return [compared(there, _run(dag, **arguments)) for there, dag in zip(records, dags, strict=True)]
    except DaglabError as error:
        print(f"daglab: not compared, since daglab's own Airflow cannot run it: {error}", file=sys.stderr)
        return records


def report(records: Sequence["Run"], output: options.OutputOptions) -> None:
    """Print the runs as tables or as JSON, and their errors on standard error. The picture is of the last run."""
    from daglab.draw import text

    airflow = records[0].airflow.version if records[0].airflow else version("apache-airflow")
    if output.as_json:
        _print_json(records, airflow)
    for record in records:
        table, errors = text.with_reasons(record)
        if not output.as_json:
            print(table if record is records[0] else f"\n{table}", flush=True)
        if errors:
            print(errors, file=sys.stderr)
    if not output.as_json and not records[0].airflow:  # another Airflow is named in the run's notes
        print(f"\nAirflow {airflow} gave this result.")
    if output.picture:
        from daglab.draw.picture import save

        save(records[-1], output.picture)


def _report_period(period: "Period", output: options.OutputOptions) -> None:
    """Print the grid and the timeline, or JSON, with errors and notes on standard error."""
    from daglab.draw import periods
    from daglab.draw.picture import save_page
    from daglab.draw.why import why
    from daglab.explain import stub_notes
    from daglab.explain.report import problems

    views = [view for view in (periods.by_date(period), periods.across_dags(period), why(period)) if view.text]
    airflow = version("apache-airflow")
    if output.as_json:
        _print_json(period.roots, airflow)
    else:
        print(*(view.text for view in views), f"Airflow {airflow} gave this result.", sep="\n\n", flush=True)
    for problem in dict.fromkeys(filter(None, map(problems, period.roots))):
        print(problem, file=sys.stderr)
    for note in stub_notes.of_runs(period.roots):
        print(f"daglab: {note}", file=sys.stderr)
    if not period.roots:
        print("daglab: no run was due in that time.", *([why(period).text] if output.as_json else []), file=sys.stderr)
    if output.picture:
        save_page(", ".join(period.dag_ids), "".join(view.html for view in views), output.picture)


def _print_json(records: Sequence["Run"], airflow: str) -> None:
    from daglab.draw.plain_json import as_plain_json

    runs = [run for record in records for run in as_plain_json(record)["runs"]]
    print(json.dumps({"runs": runs, "airflow": airflow}, default=str))


def _run(dag: "DAG", **arguments: Any) -> "Run":
    from daglab.bridge.failures import describe
    from daglab.core.progress import progress_line
    from daglab.engine.dag_test import run_quietly
    from daglab.explain.import_errors import of_broken_file

    try:
        with progress_line() as progress:
            return run_quietly(dag, keep_history=True, progress=progress, **arguments)
    except DaglabError:
        raise
    except Exception as error:
        raise DaglabError(of_broken_file(Path(dag.fileloc), describe(error))) from None


def _advise(file: Path, record: "Run", is_alone: bool) -> None:
    from daglab.explain.import_errors import of_source

    instances = [instance for member in record.family() for instance in member.instances]
    kinds = {cause.kind for instance in instances for cause in (instance.error, instance.awaited) if cause}
    lines = of_source(file) if any(instance.error and not instance.stubbed for instance in instances) else []
    if is_alone and "unknown_dag" in kinds:
        lines.append("If that DAG is in another file, name their folder, or add --also FILE.")
    for line in lines:
        print(line, file=sys.stderr)
