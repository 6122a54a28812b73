"""pytest's entry point. It starts no engine until a project sets `daglab_path` in its pytest configuration."""

import sys
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from typing import Any

import pytest

from daglab.bridge import home
from daglab.bridge.lazy_grammar import defer_iri_grammar
from daglab.core.errors import DaglabError
from daglab.core.given import Given
from daglab.core.repository import Repository

_STUBS = "daglab.project.stubs"  # imported on the first use of `daglab.stub`

defer_iri_grammar()  # pytest also loads nbval's plugin, which comes with daglab and imports jsonschema


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("daglab_path", "The repository, dags/ folder or DAG file to load. Setting it turns daglab on.")
    parser.addini("daglab_env_file", "Env files with Variables, Connections and pools for daglab.", type="paths")
    parser.addini("daglab_use_env", "Give daglab the Variables and Connections of the environment.", type="bool")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    """Start the engine if the project asks for it.

    This runs ahead of pytest's warnings plugin, so that its filters get the classes of the engine's Airflow.
    """
    home.Host.is_pytest = True
    filters = [*early_config.getini("filterwarnings"), *(early_config.known_args_namespace.pythonwarnings or ())]
    if any(":airflow." in text for text in filters):
        home.Host.early_modules = home.airflow_modules()
    try:
        path, env_files, use_env = map(early_config.getini, ("daglab_path", "daglab_env_file", "daglab_use_env"))
    except (TypeError, ValueError) as error:  # a value of the wrong type
        raise pytest.UsageError(f"daglab: {error}") from None
    if path:
        try:
            folder = early_config.inipath.parent if early_config.inipath else early_config.rootpath
            repository, given = Repository.at(folder / path), Given()
            for file in env_files:
                given.add_env_file(file)
            from daglab.project import fixtures

            fixtures.enter(early_config, repository, given, use_env)
        except DaglabError as error:
            raise pytest.UsageError(f"daglab: {error}") from None
        early_config.pluginmanager.register(fixtures, "daglab-fixtures")
    return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs: Any) -> None:
    """Give xdist's workers the user's own Airflow variables, which the engine has taken out of this process."""
    for spec in specs:
        spec.env.update(home.SET_ASIDE)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, object, object]:
    """Make the stubs that a fixture sets hold for as long as the fixture lives, and not for one run only."""
    earlier = stubs.in_force() if (stubs := sys.modules.get(_STUBS)) else []
    value = yield
    if stubs := sys.modules.get(_STUBS):
        request.addfinalizer(stubs.keep_for_fixture(earlier))
    return value


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Mask all that pytest has captured, which includes what a hook logs when a test calls it outside a run."""
    if secrets := sys.modules.get("daglab.bridge.secrets"):
        item._report_sections[:] = [(when, name, secrets.masked(text)) for when, name, text in item._report_sections]
    return (yield)


@pytest.fixture(autouse=True)
def _forget_secrets() -> Iterator[None]:
    """Stop masking a test's secrets when it ends, or the password `postgres` would change the next test's values."""
    secrets = sys.modules.get("daglab.bridge.secrets")  # imported when the engine starts
    with secrets.forgetting() if secrets else nullcontext():
        yield
