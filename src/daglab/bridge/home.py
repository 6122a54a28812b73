"""Make a private Airflow home, and an environment that keeps Airflow away from the user's own installation."""

import atexit
import base64
import configparser
import fcntl
import logging
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from daglab.core.errors import DaglabError

_PREFIX = "daglab-home-"
DAG_FILE_MODULES = "unusual_prefix_"  # how Airflow's name for the module of a DAG file begins
SET_ASIDE: dict[str, str] = {}  # the user's own AIRFLOW variables, once they have left the environment
_SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES": f"airflow.* __main__.* {DAG_FILE_MODULES}*",
    # With uv on PATH, Airflow would build virtualenvs on whichever Python uv finds first.
    "AIRFLOW__STANDARD__VENV_INSTALL_METHOD": "pip",
}


class Host:
    """What the engine must know when it runs under pytest. The pytest plugin sets it, even if no engine starts."""

    is_pytest = False
    early_modules: frozenset[str] = frozenset()  # Airflow's, imported by pytest for a warning filter's class


def environment(home: Path) -> dict[str, str]:
    """Return this process's environment without the user's Airflow variables, and with `home` as Airflow's home."""
    kept = {name: value for name, value in os.environ.items() if not name.lstrip("_").startswith("AIRFLOW")}
    return {
        **kept,
        **_SETTINGS,
        "AIRFLOW_HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), kept.get("PATH", os.defpath)]),
    }


def make_home() -> Path:
    """Make a temporary home. It is removed when this process ends or, if that is killed, when the next one starts."""
    if odd := set(tempfile.gettempdir()) & set("%?$"):
        raise DaglabError(
            f"Airflow cannot have its home under {tempfile.gettempdir()}, because of the {min(odd)} in that path. "
            "Set TMPDIR to another folder."
        )
    _remove_orphans()
    home = Path(tempfile.mkdtemp(prefix=_PREFIX))
    # The lock lasts as long as the process. It gets its name once held, so that no sweep finds it free.
    fcntl.flock(os.open(home / "claim", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
    (home / "claim").rename(home / "in-use")
    atexit.register(_remove, home, os.getpid())
    (home / "dags").mkdir()
    (home / "airflow.cfg").touch()  # or Airflow spends time writing out its defaults
    return home


def enter(home: Path) -> None:
    """Change this process's environment so that `home` is the only Airflow that it can see."""
    private = environment(home) | {
        "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
        "AIRFLOW__LOGGING__NAMESPACE_LEVELS": "task=INFO airflow.task=INFO airflow.providers=INFO __main__=INFO",
        "AIRFLOW__CORE__NUM_DAG_RUNS_TO_RETAIN_RENDERED_FIELDS": "0",  # no pruning after each task
        "AIRFLOW__DATABASE__SQL_ALCHEMY_POOL_PRE_PING": "False",  # a file drops no connections
        "AIRFLOW__DATABASE__SQL_ALCHEMY_POOL_RECYCLE": "-1",
        "AIRFLOW__METRICS__LEGACY_NAMES_ON": "False",  # no metrics are sent, and their old names are slow to load
        # Defaults, but read in every request, and found soonest in the environment.
        "AIRFLOW__CORE__MULTI_TEAM": "False",
        "AIRFLOW__METRICS__DAG_TAGS_IN_METRICS": "False",
        # DAGs whose schedules are passed over must not crowd the others out.
        "AIRFLOW__SCHEDULER__MAX_DAGRUNS_TO_CREATE_PER_LOOP": "10000",
        "AIRFLOW__CORE__MIGHT_CONTAIN_DAG_CALLABLE": "daglab.bridge.discovery.might_contain_dag",
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
    }
    SET_ASIDE.update({name: value for name, value in os.environ.items() if name.startswith("AIRFLOW")})
    if Path(SET_ASIDE.get("AIRFLOW_HOME", "")).name.startswith(_PREFIX):  # inherited from a process that runs daglab
        del SET_ASIDE["AIRFLOW_HOME"]
    for name in os.environ.keys() - private.keys():
        del os.environ[name]
    os.environ.update(private)
    # Airflow imports this from anywhere on sys.path, and it can name another database.
    sys.modules["airflow_local_settings"] = None  # type: ignore[assignment]


def own_environment() -> dict[str, str]:
    """Return the environment with the user's own Airflow variables in place of daglab's."""
    return {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")} | SET_ASIDE


def own_dags_folder() -> Path:
    """Return the dags folder that the user's environment or airflow.cfg names, or else dags/ in the working folder."""
    folder = SET_ASIDE.get("AIRFLOW__CORE__DAGS_FOLDER")
    if not folder and SET_ASIDE.keys() & {"AIRFLOW_HOME", "AIRFLOW_CONFIG"}:
        own_home = Path(SET_ASIDE.get("AIRFLOW_HOME", "~/airflow")).expanduser()
        config = configparser.RawConfigParser(strict=False)
        config.read(Path(SET_ASIDE.get("AIRFLOW_CONFIG", own_home / "airflow.cfg")).expanduser())
        named = config.get("core", "dags_folder", fallback="{AIRFLOW_HOME}/dags")
        folder = named.replace("{AIRFLOW_HOME}", str(own_home))
    return Path(folder or "dags").expanduser().absolute()


def airflow_modules() -> frozenset[str]:
    """Return the names of Airflow's modules that have been imported."""
    return frozenset(name for name in sys.modules if name.partition(".")[0] == "airflow")


def unload_early_airflow() -> None:
    """Undo the import of Airflow that pytest has made for a class in `filterwarnings`, before any plugin ran.

    That Airflow has the user's own settings. It is unloaded only if nothing else has imported more of it since.
    """
    if not Host.early_modules or Host.early_modules != airflow_modules():
        return
    early = sys.modules["airflow.settings"]
    early.dispose_orm(do_log=False)
    sys.path[:] = [path for path in sys.path if path not in (early.PLUGINS_FOLDER, f"{early.AIRFLOW_HOME}/config")]
    for handler in [handler for handler in logging.root.handlers if handler.name == "default"]:
        logging.root.removeHandler(handler)
    for name in Host.early_modules:
        del sys.modules[name]
    sys.modules["_pytest.config"].parse_warning_filter.cache_clear()  # it holds the classes of that Airflow


def _remove(home: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(home, ignore_errors=True)


def _remove_orphans() -> None:
    """Remove the homes of processes that were killed. A live process holds the lock of its home."""
    for marker in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/in-use"):
        with suppress(OSError), marker.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(marker.parent)
