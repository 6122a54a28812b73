"""The `daglab` command. Each subcommand imports its work when it runs, so that help is instant."""

import sys

import typer

from daglab.cli.build import build
from daglab.cli.check import check
from daglab.cli.doctor import doctor
from daglab.cli.grade import grade
from daglab.cli.publish import publish
from daglab.cli.real import airflow, export
from daglab.cli.run import run
from daglab.cli.start import fresh, start
from daglab.cli.status import status
from daglab.errors import DaglabError

app = typer.Typer(
    help="A hands-on course on Airflow's dynamic task mapping, branching and cross-DAG triggering.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(start)
app.command()(fresh)
app.command()(doctor)
app.command()(build)
app.command()(check)
app.command()(status)
app.command()(run)
app.command()(export)
app.command()(airflow)
app.command()(grade)
app.command()(publish)


def main() -> None:
    try:
        if sys.platform == "win32":
            raise DaglabError("Airflow does not run on native Windows. Install WSL (wsl --install) and work in that.")
        app()
    except DaglabError as error:
        print(f"daglab: {error}", file=sys.stderr)
        sys.exit(2)
