"""Find another Airflow: a supported release, which uv installs on first use, or the one in a given Python."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from daglab.bridge.empty_database import cache_folder
from daglab.core.errors import DaglabError
from daglab.core.files import checksum
from daglab.core.progress import NO_PROGRESS
from daglab.versions.jobs import Job, RunRequest
from daglab.versions.runner import Installation, Probe, last_lines, without_own_python

_LOCKS = Path(__file__).parent / "locks"

# The patch release that each lock file installs.
RELEASES = {"2.11": "2.11.2", "3.0": "3.0.6", "3.1": "3.1.8", "3.2": "3.2.2", "3.3": "3.3.2"}
_NEWEST_PYTHON = {"2.11": 12, "3.0": 12, "3.1": 13, "3.2": 14, "3.3": 14}  # minor versions of Python 3

_LIST_PACKAGES = """
import glob, json, os, sys
found = [name for folder in sys.path[1:] for name in glob.glob(os.path.join(glob.escape(folder), "*.dist-info"))]
print(json.dumps(sorted(found)))
"""
_PLAIN_DAG = """
from airflow import DAG
from airflow.decorators import task

with DAG("plain", schedule=None):

    @task
    def first():
        return 1

    @task
    def second(number):
        assert number == 1

    second(first())
"""

Say = Callable[[str], None]


def to_stderr(message: str) -> None:
    """Say what a call is waiting for, unless its output is being stored by a build."""
    if not os.environ.get(NO_PROGRESS):
        print(message, file=sys.stderr, flush=True)


def release_named(name: object) -> str:
    """Return the key in RELEASES for a name such as "3.3" or "3.3.2"."""
    for release, version in RELEASES.items():
        if str(name).strip() in (release, version):
            return release
    raise DaglabError(
        f"daglab cannot install Airflow {name!r}. Choose from {', '.join(RELEASES)}, which stand for "
        f"{', '.join(RELEASES.values())}. For any other, give the Python that has it, with --python or python=."
    )


def lock_file(release: str) -> Path:
    return _LOCKS / f"{release}.txt"


def find(release: object, python: str | os.PathLike[str] | None) -> Installation:
    """Return the Airflow of a release or of a Python, of which exactly one must be given."""
    if (release is None) == (python is None):
        raise DaglabError(f"Name either a release ({', '.join(RELEASES)}) or a Python that has Airflow.")
    return for_release(release) if python is None else for_python(python)


def for_release(name: object, say: Say = to_stderr) -> Installation:
    """Return a supported release of Airflow. The first call installs it into daglab's cache, and says so."""
    release = release_named(name)
    folder = cache_folder() / "releases" / f"{RELEASES[release]}-{checksum(lock_file(release).read_bytes())[:12]}"
    python, finished = folder / "bin" / "python", folder / "installed"
    if not (finished.exists() and python.exists()):
        with _locked(folder, say):
            if not (finished.exists() and python.exists()):
                _install(release, folder, say)
                finished.touch()
    try:
        return for_python(python, say)
    except DaglabError as error:
        raise DaglabError(f"{error}\nDelete {folder}, and daglab will install it again.") from None


def for_python(path: str | os.PathLike[str], say: Say = to_stderr) -> Installation:
    """Return the Airflow of an interpreter or a virtual environment, once it has run a plain DAG.

    The check is repeated whenever the installed packages change. Nothing is installed there.
    """
    python = _interpreter(path)
    packages = _packages(python)
    version = _airflow_version(python, packages)
    database = cache_folder() / "releases" / f"{version}-{checksum(repr((python, packages)).encode())[:12]}.db"
    installation = Installation(python, version, database)
    if not database.exists():
        with _locked(database, say):
            if not database.exists():
                say(f"Checking that Airflow {version} runs a plain DAG. This happens once.")
                _check(installation)
    return installation


@contextmanager
def _locked(path: Path, say: Say) -> Iterator[None]:
    lock = filelock.FileLock(f"{path}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except filelock.Timeout:
        say("Waiting for another daglab, which is preparing the same Airflow.")
        lock.acquire()
    except OSError as error:
        raise DaglabError(
            f"Cannot write to {path.parent}: {error.strerror}. Set DAGLAB_CACHE to another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _install(release: str, folder: Path, say: Say) -> None:
    version, newest = RELEASES[release], _NEWEST_PYTHON[release]
    python = sys.executable if sys.version_info.minor <= newest else f">=3.11,<3.{newest + 1}"
    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted install left
    say(f"Installing Airflow {version} into {folder}. This happens once, and needs the network.")
    _uv(
        ["venv", "--no-project", "--python", python, str(folder)],
        f"Airflow {version} needs Python 3.11 to 3.{newest}, and uv could neither find nor download one. "
        f"Install Python 3.{newest}, then try again.",
        folder,
        say,
    )
    _uv(
        ["pip", "sync", "--compile-bytecode", "--python", str(folder), str(lock_file(release))],
        f"Airflow {version} could not be installed. That needs the network, and a package index that uv can reach.",
        folder,
        say,
    )


def _uv(arguments: list[str], failure: str, folder: Path, say: Say) -> None:
    """Run uv with the package index and certificates that pip would use, and pass its progress on."""
    from uv import find_uv_bin

    environment = {"UV_SYSTEM_CERTS": "1", **without_own_python(os.environ)}
    if "UV_INDEX_URL" not in environment and (index := _pip_index()):
        environment.setdefault("UV_DEFAULT_INDEX", index)
    lines = []
    with subprocess.Popen(
        [find_uv_bin(), "--color", "never", *arguments],
        env=environment,
        cwd=folder.parent,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if line.startswith(("Using", "Resolved", "Downloading", "Prepared", "Installed", "Bytecode")):
                say(f"  {line.strip()}")
    if process.returncode:
        shutil.rmtree(folder, ignore_errors=True)
        raise DaglabError(f"{failure} uv said:\n{last_lines(''.join(lines))}")


def _pip_index() -> str:
    command = [sys.executable, "-m", "pip", "config", "get", "global.index-url"]
    return os.environ.get("PIP_INDEX_URL") or subprocess.run(command, capture_output=True, text=True).stdout.strip()


def _interpreter(path: str | os.PathLike[str]) -> Path:
    given = Path(path).expanduser()
    found = shutil.which(given / "bin" / "python" if given.is_dir() else os.path.expanduser(path))
    if not found:
        raise DaglabError(f"There is no Python at {path}. Give an interpreter, or the folder of a virtual environment.")
    return Path(os.path.abspath(found))  # not resolved: the link is what makes it a virtual environment's


def _packages(python: Path) -> list[str]:
    """Return the .dist-info folder of each package that an interpreter sees."""
    try:
        listed = subprocess.run(
            [python, "-c", _LIST_PACKAGES],
            env=without_own_python(os.environ),
            cwd=_LOCKS,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        )
        return list(json.loads(listed.stdout.splitlines()[-1]))
    except (OSError, ValueError, IndexError, TypeError, subprocess.TimeoutExpired):
        raise DaglabError(f"{python} does not run as a Python 3 interpreter.") from None


def _airflow_version(python: Path, packages: list[str]) -> str:
    versions = dict(Path(folder).stem.lower().partition("-")[::2] for folder in packages)
    version = versions.get("apache_airflow_core") or versions.get("apache_airflow")
    if not version:
        raise DaglabError(f"{python} has no Airflow. Give the Python in which your DAGs' packages are installed.")
    if tuple(map(int, version.split(".")[:2])) < (2, 11):
        raise DaglabError(f"{python} has Airflow {version}, and daglab runs DAGs on 2.11 or later.")
    return version


def _check(installation: Installation) -> None:
    """Make the installation's empty database, and keep it only if a plain DAG succeeds."""
    draft = installation.database.with_suffix(".partial")
    draft.unlink(missing_ok=True)
    broken = f"Airflow {installation.version} in {installation.python} cannot run a plain DAG, so it gives no results."
    try:
        with Probe(installation) as probe:
            probe.call("airflow_compat:migrate", save_as=str(draft))
            probe.load(Job({"plain.py": _PLAIN_DAG}, cwd=draft.parent))
            (run,) = probe.run_all([RunRequest("plain")], scheduler=False, timeout=600)
        states = {instance.task_id: instance.state for instance in run.instances}
        if states != {"first": "success", "second": "success"}:
            raise DaglabError(f"The tasks ended as {states}. Its packages may be too new for it.")
        draft.replace(installation.database)
    except DaglabError as error:
        raise DaglabError(f"{broken} {error}") from None
    finally:
        draft.unlink(missing_ok=True)
