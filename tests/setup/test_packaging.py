import os
import runpy
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from daglab import cli

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PINS = [Requirement(line) for line in (ROOT / "requirements.lock").read_text().splitlines()]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("wheel")), versions=["standard"]))


def test_the_lock_holds_exact_pins_and_no_address():
    assert PINS
    assert [pin for pin in PINS if pin.url or [clause.operator for clause in pin.specifier] != ["=="]] == []


def test_the_lock_meets_pyproject():
    groups = [*PROJECT["project"]["optional-dependencies"].values(), *PROJECT["dependency-groups"].values()]
    for needed in (Requirement(line) for group in [PROJECT["project"]["dependencies"], *groups] for line in group):
        versions = [next(iter(pin.specifier)).version for pin in PINS if pin.name == canonicalize_name(needed.name)]
        assert any(version in needed.specifier for version in versions), f"{needed} is locked at {versions}: ./run lock"


def test_the_wheel_carries_the_course_and_hands_it_out(wheel, tmp_path):
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    assert (site / "daglab/notebook/jupyterlab/extensions/daglab/src/entry.js").is_file()
    script = (
        "from pathlib import Path; from daglab.core import courses; from daglab.course import workspace;"
        "print(courses.ROOT);"
        "workspace.prepare(Path('work')); workspace.refresh_contents(Path('work'))"
    )
    env = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
    assert Path(printed.strip()) == (site / "daglab" / "_course").resolve()
    for shipped in [path for kind in ("*.ipynb", "*.py", "data/**/*.csv") for path in (ROOT / "notebooks").glob(kind)]:
        assert (site / "daglab/_course" / shipped.relative_to(ROOT)).read_bytes() == shipped.read_bytes()
        assert (tmp_path / "work" / shipped.relative_to(ROOT / "notebooks")).is_file()
    assert "01_expand_basics.ipynb" in (tmp_path / "work" / "Contents.md").read_text()


def test_native_windows_is_sent_to_wsl(monkeypatch, capsys):
    run = runpy.run_path(str(ROOT / "run"))
    for entry in (lambda: run["main"]([]), cli.main):
        with monkeypatch.context() as patch, pytest.raises(SystemExit, match="2"):
            patch.setattr(sys, "platform", "win32")
            entry()
        assert "WSL" in capsys.readouterr().err


def test_run_explains_a_place_it_cannot_install_into(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"DAGLAB_VENV": str(tmp_path / "file" / "venv")}
    done = subprocess.run([sys.executable, ROOT / "run"], env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Set DAGLAB_VENV" in done.stderr


def test_the_chart_keeps_work_on_the_images_volume():
    user = yaml.safe_load((ROOT / "deploy" / "chart-values.yaml").read_text())["singleuser"]
    dockerfile = (ROOT / "Dockerfile").read_text().splitlines()
    assert f"VOLUME {user['storage']['homeMountPath']}" in dockerfile
    assert f"USER {user['uid']}" in dockerfile
    assert any(line.startswith('ENTRYPOINT ["tini"') for line in dockerfile), "the chart starts no init process"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.delenv("DAGLAB_VENV", raising=False)
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "мой clone"], check=True)
    return tmp_path / "мой clone"


@pytest.mark.slow
def test_run_installs_once_and_only_what_a_learner_needs(clone):
    subprocess.run([clone / "run", "doctor"], check=True)
    installed = {path.name for path in clone.glob(".venv/lib/*/site-packages/*")}
    assert "airflow" in installed
    assert list(clone.glob("src/daglab/puzzles/__pycache__/*.pyc")), "compiled, although doctor does not import it"
    assert not installed & {"boto3", "moto", "playwright", "jupyterhub"}
    again = subprocess.run([clone / "run", "check", "--help"], capture_output=True, check=True)
    assert again.stderr == b""
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=clone) == b""
    moved = clone.rename(clone.with_name("moved"))
    subprocess.run([moved / "run", "install"], check=True)
    subprocess.run([moved / ".venv/bin/daglab", "--help"], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["a git URL", "the wheel"])
def test_pip_installs_a_working_course_without_the_lock(source, wheel, tmp_path):
    package = wheel if source == "the wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", package], check=True)
    subprocess.run([tmp_path / "venv/bin/daglab", "doctor"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "venv/bin/daglab", "check", "01"], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_the_conda_environment_runs_a_lesson(clone, tmp_path):
    prefix = tmp_path / "conda"
    subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-f", "environment.yml"], cwd=clone, check=True)
    subprocess.run([prefix / "bin/pip", "check"], check=True)
    subprocess.run([prefix / "bin/daglab", "doctor"], check=True)
    subprocess.run([prefix / "bin/daglab", "check", "01"], check=True)
