"""The `daglab` command. Each subcommand imports its work when it runs, so that help is instant."""

import sys

import typer

from daglab.cli.build import build
from daglab.cli.check import check
from daglab.errors import DaglabError

app = typer.Typer(
    help="A hands-on course on Airflow's dynamic task mapping, branching and cross-DAG triggering.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(build)
app.command()(check)


def main() -> None:
    try:
        app()
    except DaglabError as error:
        print(f"daglab: {error}", file=sys.stderr)
        sys.exit(2)
