"""An Airflow that cannot be had, or does not work, gives an error that names the cause, and never a result."""

import re
import subprocess
import sys
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor

import pytest

from daglab import DaglabError
from daglab.core.progress import NO_PROGRESS
from daglab.versions import environments
from daglab.versions.environments import RELEASES, for_python, for_release, lock_file
from daglab.versions.runner import PROBE


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DAGLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "releases"


def environment_with(folder, airflow=None):
    """Make a virtual environment whose Airflow, if it has one, is only a package's metadata."""
    venv.create(folder, symlinks=True)
    if airflow:
        (next(folder.glob("lib/*/site-packages")) / f"apache_airflow-{airflow}.dist-info").mkdir()
    return folder


@pytest.mark.parametrize("release", RELEASES)
def test_a_lock_file_pins_its_release_and_names_no_host(release):
    lines = lock_file(release).read_text().splitlines()
    assert f"apache-airflow=={RELEASES[release]}" in lines
    assert [line for line in lines if not re.fullmatch(r"[\w.-]+==[\w.+]+( ; [^/]+)?", line)] == []


@pytest.mark.parametrize("name", ["3.5", "3", "3.3.1", "", "latest", "../3.3"])
def test_an_unknown_release_is_refused_with_the_choices(name, cache):
    with pytest.raises(DaglabError, match=r"Choose from 2\.11, 3\.0, 3\.1, 3\.2, 3\.3"):
        for_release(name)
    assert not cache.exists()


def test_without_the_network_the_install_fails_clearly_and_leaves_nothing(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    said = []
    with pytest.raises(DaglabError, match=r"Airflow 3\.3\.2 could not be installed\. That needs the network"):
        for_release("3.3", said.append)
    assert said[0].startswith("Installing Airflow 3.3.2")
    assert not [path for path in cache.iterdir() if path.suffix != ".lock"]


def test_a_build_stores_no_notice_of_an_install(monkeypatch, capsys):
    environments.to_stderr("to a learner")
    monkeypatch.setenv(NO_PROGRESS, "1")
    environments.to_stderr("to a build")
    assert capsys.readouterr().err == "to a learner\n"


def test_a_release_for_which_no_python_can_be_found_says_which_it_needs(monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setitem(environments._NEWEST_PYTHON, "2.11", 10)
    with pytest.raises(DaglabError, match=r"Airflow 2\.11\.2 needs Python 3\.11 to 3\.10, and uv could neither"):
        for_release("2.11", print)


def test_two_that_want_one_release_install_it_once(monkeypatch):
    installs, waiting = [], threading.Event()

    def install(release, folder, say):
        installs.append(release)
        assert waiting.wait(60)
        environment_with(folder)

    monkeypatch.setattr(environments, "_install", install)
    monkeypatch.setattr(environments, "for_python", lambda python, say: python.exists())
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(for_release, "3.1", print)
        while not installs:
            time.sleep(0.01)
        second = pool.submit(for_release, "3.1", lambda _waiting_for_another: waiting.set())
        assert (first.result(), second.result(), installs) == (True, True, ["3.1"])


@pytest.mark.parametrize(
    ("airflow", "message"),
    [
        (None, "has no Airflow"),
        ("2.10.5", r"has Airflow 2\.10\.5, and daglab runs DAGs on 2\.11 or later"),
        ("3.1.0", r"(?s)cannot run a plain DAG, so it gives no results.*No module named 'airflow'"),
    ],
)
def test_an_unsuitable_or_broken_environment_is_refused_every_time(airflow, message, tmp_path):
    folder = environment_with(tmp_path / "my env", airflow)
    for path in (folder, folder / "bin" / "python"):
        with pytest.raises(DaglabError, match=message):
            for_python(path, print)


def test_a_path_that_is_no_python_is_refused(tmp_path):
    with pytest.raises(DaglabError, match="There is no Python at"):
        for_python(tmp_path / "missing")
    with pytest.raises(DaglabError, match="does not run as a Python 3 interpreter"):
        for_python("true")


def test_the_probe_imports_only_airflow_the_standard_library_and_itself():
    own = {path.stem for path in PROBE.glob("*.py")}
    source = "".join(path.read_text() for path in PROBE.glob("*.py"))
    imported = set(re.findall(r"(?m)^\s*(?:from (\w+)[\w.]* import|import (\w+))", source))
    outside = {first or second for first, second in imported} - own - sys.stdlib_module_names
    assert outside <= {"airflow", "pluggy", "uvicorn"}  # the last two come with Airflow
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E9", "--target-version=py39"]
    assert subprocess.run([*check, "--no-cache", PROBE]).returncode == 0
