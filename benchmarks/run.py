"""Time daglab beside stock `dag.test()`, in turn, on the same DAGs and the same Airflow. Prints Markdown tables."""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import feedback
import projects
import scale
from tabulate import tabulate
from timing import DAGLAB, command, kernel, timed

from daglab.bridge.empty_database import copy_database
from daglab.bridge.home import environment
from daglab.core.courses import NOTEBOOKS
from daglab.course.kernels import scratch_folder
from daglab.course.notebooks import read_notebook
from daglab.versions import environments
from daglab.versions.runner import without_own_python

SHAPES = ["chain", "fan_out", "mapped_group", "branches", "classic"]
PARTS = ["first", "cell", "command", "other", "course", "feedback", "projects", "scale"]
SOURCE = (Path(__file__).parent / "shapes.py").read_text()
READING_SECONDS = 10


class Bench:
    def __init__(self, home, repeats):
        """Stock gets a migrated database, quiet logs, and a dags folder with the one file."""
        self.repeats = repeats
        self.file = home / "dags" / "timed.py"
        self.file.parent.mkdir()
        copy_database(home / "airflow.db")
        self.stock_env = environment(home) | {
            "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
            "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
        }

    def use(self, shape, size):
        """Put the DAG in the dags folder, and return the cell that defines it."""
        cell = f"{SOURCE}\ndag = build({shape!r}, {size})\n"
        self.file.write_text(f"{cell}\nif __name__ == '__main__':\n    assert dag.test().state == 'success'\n")
        return cell

    def compare(self, name, stock, ours, repeats=None):
        pairs = [(stock(), ours()) for _ in range(repeats or self.repeats)]
        stock_seconds, our_seconds = (median(side) for side in zip(*pairs, strict=True))
        row = [name, f"{stock_seconds:.2f}", f"{our_seconds:.2f}", f"{median(a / b for a, b in pairs):.1f}x"]
        print(*row, file=sys.stderr)
        return row

    def first(self):
        define = self.use("fan_out", 5)
        run = "run = dag.test(); assert run.state == 'success'; run"

        def new_kernel(env, load):
            start = time.perf_counter()
            with kernel(env) as cell:
                for code in (load, define, run):
                    cell(code)
                return time.perf_counter() - start

        def stocks_first_call():
            with kernel(self.stock_env) as cell:
                cell(define)
                return timed(cell, run)

        def after_reading():
            with kernel() as cell:
                cell("%load_ext daglab")
                time.sleep(READING_SECONDS)
                return timed(cell, define) + timed(cell, run)

        yield self.command_line("New process to first result", "fan_out", 5)
        yield self.compare(
            "New kernel to first picture",
            lambda: new_kernel(self.stock_env, ""),
            lambda: new_kernel(os.environ, "%load_ext daglab"),
        )
        yield self.compare(f"First DAG after {READING_SECONDS} s of reading", stocks_first_call, after_reading)

    def cell(self, shapes, sizes):
        with kernel(self.stock_env) as stock, kernel() as ours:
            ours("%load_ext daglab")
            run = "run = dag.test(); assert run.state == 'success'; run"
            for shape in shapes:
                for warming, size in [(True, 5), *((False, size) for size in sizes)]:
                    define = self.use(shape, size)
                    sides = [lambda cell=cell, define=define: timed(cell, define + run) for cell in (stock, ours)]
                    if warming:
                        for side in sides:
                            side()
                    else:
                        yield self.compare(f"Warm cell, {shape}, {size}", *sides, repeats=1 if size > 100 else None)

    def command(self, shapes, sizes):
        for shape in shapes:
            for size in sizes:
                yield self.command_line(f"Command line, {shape}, {size}", shape, size, repeats=1)

    def other(self, release="3.3"):
        """Stock is a new process of that release. It is installed first, which needs the network."""
        installation = environments.for_release(release)
        with scratch_folder() as home, kernel() as ours:
            shutil.copyfile(installation.database, home / "airflow.db")
            stock_env = without_own_python(self.stock_env) | {
                "AIRFLOW_HOME": str(home),
                "AIRFLOW__CORE__DAGS_FOLDER": str(self.file.parent),
            }
            ours("%load_ext daglab")
            run = f"assert daglab.on_airflow({release!r}, dag, compare=False).state == 'success'"
            for size in (10, 100):
                ours(self.use("fan_out", size))
                yield self.compare(
                    f"`on_airflow`, {installation.version}, fan_out, {size}",
                    lambda: timed(command, installation.python, self.file, env=stock_env),
                    lambda: timed(ours, run),
                    repeats=1 if size > 10 else None,
                )

    def command_line(self, name, shape, size, repeats=None):
        self.use(shape, size)
        return self.compare(
            name,
            lambda: timed(command, sys.executable, self.file, env=self.stock_env),
            lambda: timed(command, *DAGLAB, "run", self.file),
            repeats,
        )


def course():
    for words in (["--help"], ["status", NOTEBOOKS]):
        yield f"daglab {words[0]}", f"{median(timed(command, *DAGLAB, *words) for _ in range(5)):.2f} s"
    for notebook in sorted(NOTEBOOKS.glob("*.ipynb")):
        with kernel() as cell:
            cells = [found.source for found in read_notebook(notebook).cells if found.cell_type == "code"]
            seconds = sum(timed(cell, code, may_raise=True) for code in cells)
            yield notebook.stem, f"{seconds:.0f} s, then {cell.process.memory_info().rss / 1e6:.0f} MB"
    yield "daglab check", f"{timed(command, *DAGLAB, 'check'):.0f} s"


TABLES = {
    "course": (course, ["Measure", "daglab"]),
    "feedback": (feedback.rows, ["Wait", "Count", "Median, s", "Slowest, s"]),
    "projects": (projects.rows, ["Seconds at this size and at ten times it", "Warm cell", "Command line", "pytest"]),
    "scale": (scale.rows, ["Usual size", "Seconds", "At ten times the size"]),
}


def print_table(rows, headers):
    print(tabulate(rows, headers, "github", disable_numparse=True), "\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[5, 30, 100, 1000])
    parser.add_argument("--repeats", type=int, default=3, help="above 100 instances, and for `command`, always 1")
    options = parser.parse_args()
    with scratch_folder() as home:
        bench = Bench(home, options.repeats)
        rows = [*bench.first()] if "first" in options.parts else []
        rows += bench.other() if "other" in options.parts else []
        for part in ("cell", "command"):
            if part in options.parts:
                rows += getattr(bench, part)(options.shapes, options.sizes)
    if rows:
        print_table(rows, ["Measure", "Stock, s", "daglab, s", "Ratio"])
    for part, (measure, headers) in TABLES.items():
        if part in options.parts:
            print_table(list(measure()), headers)


if __name__ == "__main__":
    main()
