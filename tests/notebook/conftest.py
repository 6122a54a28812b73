"""One JupyterLab, started as a learner starts it, and one page in each browser, for all the tests of this folder."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from daglab.bridge.empty_database import cache_folder
from daglab.course import workspace

PATIENCE = int(os.environ.get("DAGLAB_TEST_PATIENCE", 300))  # seconds


def tab_towards(control):
    """Moves the focus one step. Going round the other way would leave the page for Firefox's own toolbar."""
    is_above = "node => node.compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING"
    control.page.keyboard.press("Shift+Tab" if control.evaluate(is_above) else "Tab")


class Learner:
    """Works in the page with the mouse, or with the keyboard alone."""

    _copies = count(1)

    def __init__(self, page, folder, by_keyboard=False):
        self.page, self.folder, self.by_keyboard = page, folder, by_keyboard
        self.panel = page.locator(".jp-NotebookPanel:visible")
        self.notice = self.panel.locator(".daglab-notice:visible")
        self.path = None

    def open_new(self, lesson, edit=None):
        """Opens a fresh copy of a lesson, which `edit` may change first."""
        path = workspace.fresh_copy(self.folder, lesson).rename(self.folder / f"copy-{next(self._copies)}.ipynb")
        if edit:
            notebook = nbformat.read(path, 4)
            edit(notebook)
            nbformat.write(notebook, path)
        self.open(path)

    def open(self, path):
        self.path = path
        self.command("docmanager:open", path=path.name)
        self.wait_for_kernel()

    def close(self):
        """Saves and closes every notebook, which ends its kernel."""
        self.page.evaluate("""async () => {
            for (const panel of [...jupyterapp.shell.widgets("main")].filter((open) => open.sessionContext)) {
                await panel.context.save();
                await panel.sessionContext.shutdown();
                panel.dispose();
            }
        }""")

    def command(self, name, **arguments):
        """What a menu item or a shortcut of JupyterLab's own does."""
        self.page.bring_to_front()  # Firefox draws nothing in a tab that is behind another
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(
            """() => {
                const panel = jupyterapp.shell.currentWidget;
                const isIdle = ({ model }) => model.executionState !== "running";
                return panel?.sessionContext?.kernelDisplayStatus === "idle" && panel.content.widgets.every(isIdle);
            }""",
            polling=200,
        )

    def restart(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def cell(self, text):
        """The first cell whose source holds the text."""
        find = "text => jupyterapp.shell.currentWidget.content.widgets.findIndex(%s)"
        at = self.page.evaluate(find % "cell => cell.model.sharedModel.getSource().includes(text)", text)
        assert at >= 0, f"No cell holds {text!r}"
        return self.panel.locator(".jp-Cell").nth(at)

    def output(self, text):
        return self.cell(text).locator(".jp-OutputArea")

    def select(self, text):
        """Makes a cell the active one, and leaves its editor."""
        self.page.bring_to_front()
        cell = self.cell(text)
        if not self.by_keyboard:
            box = cell.bounding_box()
            return cell.click(position={"x": 30, "y": min(12, box["height"] / 2)})
        self.page.keyboard.press("Escape")
        for _ in range(200):
            steps = cell.evaluate("""node => {
                const { widgets, activeCellIndex } = jupyterapp.shell.currentWidget.content;
                return widgets.findIndex((cell) => cell.node === node) - activeCellIndex;
            }""")
            if steps == 0:
                return expect(cell.and_(self.page.locator(":focus-within"))).to_be_attached()
            self.page.keyboard.press("ArrowDown" if steps > 0 else "ArrowUp")
        focus = self.page.evaluate("""() => {
            const { node, activeCellIndex } = jupyterapp.shell.currentWidget.content;
            return [document.activeElement.cloneNode().outerHTML, node.className, activeCellIndex];
        }""")
        raise AssertionError(f"The arrow keys never reach {text!r}. The focus, the notebook, its active cell: {focus}")

    def run(self, text):
        self.select(text)
        self.page.keyboard.press("Shift+Enter")

    def type_into(self, text, source):
        self.select(text)
        self.page.keyboard.press("Enter")
        expect(self.cell(text).locator(".cm-content")).to_be_focused()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(source)
        self.page.keyboard.press("Escape")

    def press(self, label, text=None):
        """Presses a button of the cell that holds `text`, or else of a notice."""
        name = re.compile(rf"^{label}")
        button = (self.cell(text) if text else self.notice).get_by_role("button", name=name)
        expect(button).to_be_visible()
        if not self.by_keyboard:
            return button.click()
        if text:
            self.select(text)
        for _ in range(100):
            if button.evaluate("node => node === document.activeElement"):
                return button.press("Enter")  # after Shift+Enter, JupyterLab may still move the focus once
            tab_towards(button)
        raise AssertionError(f"The Tab key never reaches {label!r}")

    def saved(self, holds):
        """The notebook's file, once `holds` is true of it."""
        self.command("docmanager:save")
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self.page.wait_for_timeout(200)
            with suppress(ValueError):  # caught half written
                if holds(notebook := nbformat.v4.reads(self.path.read_text(encoding="utf-8"))):
                    return notebook
        raise AssertionError("The notebook was not saved so")


@pytest.fixture
def old_folder(tmp_path):
    """Part of a work folder as release 0.1.0 wrote it: lesson 00 is finished, 01 begun and 07 untouched."""
    with zipfile.ZipFile(Path(__file__).with_name("saved-by-0.1.0.zip")) as archive:
        archive.extractall(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The work folder, and the address of its contents page."""
    home = tmp_path_factory.mktemp("home")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "JUPYTER", "IPYTHON"))}
    env |= {"HOME": str(home), "DAGLAB_CACHE": str(cache_folder())}
    state = home / ("Library/Application Support" if sys.platform == "darwin" else ".local/state") / "daglab"
    (state / "config").mkdir(parents=True)
    (state / "config/jupyter_server_config.json").write_text(json.dumps({"LabApp": {"expose_app_in_browser": True}}))
    command = [Path(sys.executable).with_name("daglab"), "start", "--no-browser", "--port=0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield home / "daglab-course", next(line.strip() for line in process.stdout if "token=" in line)
        finally:
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def page(request, server, launched):
    expect.set_options(timeout=PATIENCE * 1000)
    _, address = server
    with launched(request.param) as browser:
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.set_default_timeout(PATIENCE * 1000)
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.stack or ""))
        page.goto(address)
        page.locator(".jp-MarkdownViewer table").first.wait_for()
        yield page
    root = address.partition("/lab/")[0]
    assert [url for url in asked if url.startswith("http") and not url.startswith(root)] == []
    assert [stack for stack in errors if "/extensions/daglab/" in "".join(stack.splitlines()[:2])] == []


@pytest.fixture(params=[pytest.param("light-mouse", marks=pytest.mark.slow), "dark-keyboard"])
def learner(request, server, page):
    theme, _, hands = request.param.partition("-")
    folder, _ = server
    learner = Learner(page, folder, by_keyboard=hands == "keyboard")
    learner.command("apputils:change-theme", theme=f"JupyterLab {theme.title()}")
    page.locator(f"body[data-jp-theme-light={json.dumps(theme == 'light')}]").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    yield learner
    dialogs = page.locator(".jp-Dialog").all_inner_texts()
    if dialogs:  # which would block every later test of this page
        page.locator(".jp-Dialog").get_by_role("button").first.click()
    learner.close()
    for copy in folder.glob("copy-*.ipynb"):
        copy.unlink()
    assert dialogs == []


@pytest.fixture
def second_tab(learner, server):
    """The same learner in another tab, which has a layout of its own."""
    _, address = server
    page = learner.page.context.browser.new_page(viewport=learner.page.viewport_size)
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(address.replace("/lab/", "/lab/workspaces/second/"))
    page.locator(".jp-MarkdownViewer table").first.wait_for()
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    yield Learner(page, learner.folder)
    page.close()
