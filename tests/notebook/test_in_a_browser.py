"""A learner in JupyterLab. Most tests go by keyboard in the dark theme, and by mouse in the light one when slow."""

import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from daglab.course import progress, workspace
from daglab.exercises import catalog
from daglab.exercises.results import metadata_of, stored_results

ID = "01.one_per_file"
ANSWERS = catalog.answers(ID)
EXERCISE, CHECK = f"# Exercise {ID}", f'daglab.check("{ID}")'
MONDAY, TUESDAY = 'copies.test(run_conf={"day": "2026-03-02"})', 'copies.test(run_conf={"day": "2026-03-03"})'
by_mouse = pytest.mark.parametrize("learner", ["dark-mouse"], indirect=True)
LOWEST_CONTRAST = """controls => {
    const light = (colour) => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (node) => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour.startsWith("rgba") ? behind(node.parentElement) : colour;
    };
    const ratios = controls.map((node) => light(getComputedStyle(node).color) / light(behind(node)));
    return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def assert_readable(learner):
    controls = learner.panel.locator(".daglab-button:visible, .daglab-status:visible")
    assert 4.5 <= controls.evaluate_all(LOWEST_CONTRAST) <= 21.1


def past_the_predictions(notebook):
    for cell in notebook.cells:
        if metadata_of(cell).get("predict"):
            cell.metadata.daglab.skipped = True


def solved(notebook):
    past_the_predictions(notebook)
    next(cell for cell in notebook.cells if EXERCISE in cell.source).source = ANSWERS.solution


def turn_to_contents(learner):
    learner.command("docmanager:open", path=workspace.CONTENTS)
    return learner.page.locator(".jp-MarkdownViewer")


def follow(learner, link):
    expect(link).to_be_visible()
    if not learner.by_keyboard:
        return link.click()
    for _ in range(100):
        learner.page.keyboard.press("Tab")
        if link.evaluate("node => node === document.activeElement"):
            return learner.page.keyboard.press("Enter")
    raise AssertionError("The Tab key never reaches the link")


def test_predictions_hide_their_answers_until_they_are_answered_or_skipped(learner):
    learner.open_new("00")
    first, second = 'choose("00.placeholder"', 'choose("00.after_a_failure"'
    subject, explanation = "def two_times", '"Counting" was not printed'
    expect(learner.cell(subject)).to_be_visible()  # its code has to be read, and only its output is the answer
    for below in (explanation, "daglab.logs(timing.test()", "## Key points"):
        expect(learner.cell(below)).to_be_hidden()
    assert_readable(learner)

    learner.run(subject)
    learner.press("Run what is above")
    expect(learner.output(subject)).to_contain_text("XComArg")
    assert "XComArg" not in learner.panel.inner_text()
    expect(learner.cell(first)).to_have_class(re.compile("jp-mod-active"))

    if learner.by_keyboard:
        learner.page.keyboard.press("a")
    else:
        learner.press("a ", first)
    expect(learner.output(first)).to_contain_text("What Airflow does is (c)")
    expect(learner.output(first).get_by_text("What Airflow does is (c)")).to_be_in_viewport()
    expect(learner.output(subject)).to_be_visible()
    expect(learner.cell(explanation)).to_be_visible()
    expect(learner.cell("thursday = ")).to_be_hidden()

    learner.press("Skip$", second)
    expect(learner.cell("thursday = ")).to_be_visible()
    expect(learner.cell("## Key points")).to_be_visible()
    notebook = learner.saved(lambda notebook: any(metadata_of(cell).get("skipped") for cell in notebook.cells))
    assert 'daglab.choose("00.placeholder", answer="a")' in [cell.source for cell in notebook.cells]
    assert {id: result.mistake for id, result in stored_results(notebook).items()} == {"00.placeholder": "a"}


def test_the_capstones_answers_stay_out_of_sight_and_a_link_leads_past_a_prediction(learner):
    learner.open_new("12")
    pipeline = learner.cell("def nightly_intake")
    expect(pipeline).to_be_visible()
    assert "nightly_intake" not in pipeline.inner_text()
    expect(learner.cell("## Key points")).to_be_hidden()

    learner.select("### Try it against the brief")
    follow(learner, learner.panel.get_by_role("link", name="Key points"))
    expect(learner.cell("## Key points")).to_be_in_viewport()
    expect(learner.cell("The skip stops at")).to_be_hidden()


def test_the_sidebars_contents_lead_past_a_prediction(learner):
    learner.open_new("07")
    learner.command("toc:show-panel")
    entry = learner.page.locator(".jp-tocItem-content:visible", has_text="Joining the paths again")
    if learner.by_keyboard:
        learner.page.locator(".jp-tocItem:visible").first.focus()
        for _ in range(4):
            learner.page.keyboard.press("ArrowDown")
        learner.page.keyboard.press("Enter")
    else:
        entry.click()
    expect(learner.panel.get_by_role("heading", name="Joining the paths again")).to_be_in_viewport()
    expect(learner.cell("The run is green, and nobody told the shops")).to_be_hidden()
    learner.command("filebrowser:activate")


def test_a_verdict_comes_into_view_below_buttons_at_the_windows_edge(learner):
    learner.open_new("01", solved)
    learner.select(CHECK)
    learner.cell(CHECK).evaluate("node => node.scrollIntoView({ block: 'end' })")
    learner.press("Check", CHECK)
    expect(learner.output(CHECK).get_by_text("Right.")).to_be_in_viewport(ratio=1)


def test_buttons_help_and_check_judges_what_is_on_the_screen(learner):
    learner.open_new("01", past_the_predictions)
    bar, verdict = learner.cell(CHECK), learner.output(CHECK)
    learner.press("Hint", CHECK)
    expect(bar).to_contain_text("Hint 1 of")
    expect(bar).not_to_contain_text("Hint 2 of")
    learner.press("Next hint", CHECK)
    expect(bar).to_contain_text("Hint 2 of")
    learner.press("Solution", CHECK)
    expect(bar).to_contain_text(ANSWERS.solution.splitlines()[-1])
    assert_readable(learner)

    learner.type_into(EXERCISE, ANSWERS.solution)
    learner.press("Check", CHECK)
    expect(verdict).to_contain_text("Right.")
    assert "daglab.solution" not in bar.inner_text()

    learner.type_into(EXERCISE, ANSWERS.wrong["not_mapped"])
    expect(verdict).to_be_hidden()
    expect(bar).to_contain_text("edited the cell since its last check")
    learner.run(CHECK)  # as Shift+Enter does, with the edit not run
    expect(verdict).to_contain_text("Not yet.")

    learner.press("Start again", CHECK)
    notebook = learner.saved(lambda notebook: ANSWERS.starter in [cell.source for cell in notebook.cells])
    assert ID not in stored_results(notebook)
    learner.press("Bring my answer back", CHECK)
    wrong = ANSWERS.wrong["not_mapped"]  # Playwright types it into Firefox with a line end on each side
    notebook = learner.saved(lambda notebook: wrong in [cell.source.strip() for cell in notebook.cells])
    assert stored_results(notebook)[ID].mistake == "not_mapped"


def test_no_dead_end_after_a_restart_a_deletion_or_an_interrupt(learner):
    def with_an_endless_answer(notebook):
        past_the_predictions(notebook)
        endless = f"{EXERCISE}\nopen({str(started)!r}, 'w').close()\nwhile True:\n    pass"
        next(cell for cell in notebook.cells if EXERCISE in cell.source).source = endless

    started = learner.folder / "started"
    started.unlink(missing_ok=True)
    learner.open_new("01", with_an_endless_answer)
    assert not learner.panel.locator(".jp-OutputArea-output").count()
    learner.run(MONDAY)
    learner.press("Run what is above")
    expect(learner.output(MONDAY).locator("img").first).to_be_visible()
    learner.wait_for_kernel()

    learner.restart()
    expect(learner.notice).to_contain_text("The kernel is new")
    assert_readable(learner)
    learner.run(TUESDAY)
    learner.press("Run what is above, then")
    expect(learner.output(TUESDAY).locator("img").first).to_be_visible()
    expect(learner.notice).to_be_hidden()
    assert "NameError" not in learner.panel.inner_text()

    learner.run(CHECK)
    while not started.exists():
        learner.page.wait_for_timeout(100)
    learner.command("notebook:interrupt-kernel")
    expect(learner.output(CHECK)).to_have_text("Interrupted. Run it again when you are ready.")

    order = [cell.id for cell in learner.saved(lambda notebook: True).cells]
    for text in (EXERCISE, CHECK):
        learner.select(text)
        learner.page.keyboard.type("dd")
    expect(learner.notice).to_contain_text(f"Exercise 1: {catalog.exercise(ID).title}")
    learner.press("Put it back")
    expect(learner.cell(CHECK).get_by_role("button", name="Check")).to_be_visible()
    notebook = learner.saved(lambda notebook: any("while True" in cell.source for cell in notebook.cells))
    assert [cell.id for cell in notebook.cells] == order


def test_progress_is_never_lost(learner):
    page = learner.folder / workspace.CONTENTS
    learner.open_new("01", solved)
    page.write_text("My own heading\n" + page.read_text())
    learner.run(CHECK)  # alone, in a kernel that has run nothing
    expect(learner.output(CHECK)).to_contain_text("Right.")
    learner.command("notebook:clear-all-cell-outputs")
    expect(learner.cell(CHECK)).to_contain_text("Right, when it was last checked.")
    learner.select("# Exercise 01.best_shop")
    learner.page.keyboard.type("dd")
    expect(learner.notice).to_contain_text("missing")
    learner.close()

    contents = turn_to_contents(learner)
    expect(contents.locator("tr", has_text="01 Expand basics").first).to_contain_text("1 of 5")
    expect(contents).to_contain_text("This page was edited")
    assert (learner.folder / "Contents-edited.md").read_text().startswith("My own heading")
    (learner.folder / "Contents-edited.md").unlink()


def test_a_chosen_route_is_kept_and_every_next_follows_it(learner, request):
    def stopped_at_the_first_prediction(notebook):
        end = next(at for at, cell in enumerate(notebook.cells) if metadata_of(cell).get("predict"))
        for cell in notebook.cells[:end]:
            if cell.cell_type == "code":
                cell.execution_count = 1

    path = workspace.fresh_copy(learner.folder, "00").rename(learner.folder / "copy-done.ipynb")
    notebook = nbformat.read(path, 4)
    notebook.metadata.daglab.results = {
        id: {"id": id, "outcome": "right"} for id in catalog.exercises(catalog.folder_of("00"))
    }
    nbformat.write(notebook, path)
    original = (path := learner.folder / "01_expand_basics.ipynb").read_bytes()
    stopped_at_the_first_prediction(notebook := nbformat.read(path, 4))
    nbformat.write(notebook, path)
    contents = turn_to_contents(learner)
    try:
        follow(learner, contents.get_by_role("button", name="Essentials"))
        expect(contents).to_contain_text("exercises right on the route Essentials")
        notes, text = contents.get_by_role("textbox", name="Your notes"), f"Ask about {request.node.callspec.id}"
        notes.press_sequentially(text)
        expect(contents).to_contain_text("Saved.")
        assert text in workspace.read_notes(learner.folder)  # the work folder is shared, and may hold earlier notes

        contents.locator("p", has_text="Next:").get_by_role("link").first.click()
        learner.wait_for_kernel()
        expect(learner.panel.locator(".daglab-asks").first).to_be_in_viewport()
        expect(learner.cell(EXERCISE)).to_be_hidden()
        learner.command("daglab:skip-predictions")
        expect(learner.panel.get_by_text("Next on the route Essentials: 03")).to_be_visible()
        expect(learner.panel.get_by_role("link", name="02 What you can map over").last).to_be_hidden()
        learner.close()
        follow(learner, turn_to_contents(learner).get_by_role("button", name="No route"))
        expect(contents).not_to_contain_text("on the route")
        expect(notes).to_have_value(re.compile(text))
    finally:
        path.write_bytes(original)
        (learner.folder / ".daglab/route").unlink(missing_ok=True)


@by_mouse
def test_clicks_and_keys_on_the_contents_page_count_while_it_changes(learner):
    def read_again():
        learner.page.evaluate("() => jupyterapp.shell.currentWidget.context.revert()")
        learner.page.wait_for_timeout(1500)  # JupyterLab renders a second after a change

    def click_while_the_page_changes(control):
        control.hover()
        learner.page.mouse.down()
        so_far = workspace.read_notes(learner.folder)
        workspace.write_notes(learner.folder, f"{so_far} More.", so_far)
        read_again()
        learner.page.mouse.up()

    contents = turn_to_contents(learner)
    route = contents.get_by_role("button", name="Essentials")
    click_while_the_page_changes(route)
    try:
        expect(contents).to_contain_text("on the route Essentials")
        read_again()
        expect(route).to_be_focused()
    finally:
        contents.get_by_role("button", name="No route").click()
    expect(contents).not_to_contain_text("on the route")
    notes = contents.get_by_role("textbox", name="Your notes")
    notes.click()
    learner.page.keyboard.type("Typed before")
    expect(contents).to_contain_text("Saved.")
    read_again()
    learner.page.keyboard.type(" and after.")
    expect(notes).to_have_value(re.compile("Typed before and after."))
    click_while_the_page_changes(contents.get_by_role("link", name="01 Expand basics").first)
    learner.wait_for_kernel()
    expect(learner.panel.get_by_role("heading", name="Expand basics")).to_be_visible()


def sources(notebook):
    return [cell.source.strip() for cell in notebook.cells]


@by_mouse
def test_work_in_two_tabs_is_merged_and_nothing_is_lost(learner, second_tab):
    other = catalog.answers("01.best_shop")
    learner.open_new("01", past_the_predictions)
    second_tab.open(learner.path)
    for tab, id, source in [(learner, ID, ANSWERS.solution), (second_tab, "01.best_shop", other.solution)]:
        tab.type_into(f"# Exercise {id}", source)
        tab.press("Check", f'daglab.check("{id}")')
        expect(tab.output(f'daglab.check("{id}")')).to_contain_text("Right.")
        notebook = tab.saved(lambda notebook, id=id: id in metadata_of(notebook).get("results", {}))
    assert {ANSWERS.solution, other.solution} <= set(sources(notebook))
    assert [result.outcome for result in stored_results(notebook).values()] == ["right", "right"]
    expect(second_tab.output(CHECK)).to_contain_text("Right.")

    second_tab.type_into(EXERCISE, "theirs = 1")
    learner.type_into(EXERCISE, "mine = 1")
    for tab in (second_tab, learner):
        tab.command("docmanager:save")
    notebook = learner.saved(lambda notebook: {"mine = 1", other.solution} <= set(sources(notebook)))
    assert "theirs = 1" in [answer["source"].strip() for answer in metadata_of(notebook)["set_aside"][ID]]
    assert not any(tab.page.locator(".jp-Dialog").count() for tab in (learner, second_tab))


@by_mouse
def test_no_answer_is_lost_to_starting_again_or_to_a_deletion(learner):
    learner.open_new("01", solved)
    learner.press("Start again", CHECK)
    learner.type_into(EXERCISE, f"{EXERCISE}\nsecond = 2")
    learner.press("Start again", CHECK)
    learner.type_into(EXERCISE, f"{EXERCISE}\nunchecked = 3")
    for text in (EXERCISE, CHECK):
        learner.select(text)
        learner.page.keyboard.type("dd")
    learner.saved(lambda notebook: CHECK not in sources(notebook))
    learner.close()
    learner.open(learner.path)
    learner.press("Put it back")
    for line in ("unchecked = 3", "second = 2", ANSWERS.solution.splitlines()[-1], "unchecked = 3"):
        expect(learner.cell(EXERCISE)).to_contain_text(line)
        learner.press("Bring my answer back", CHECK)


def test_catching_up_keeps_files_leaves_out_a_teardown_and_explains_a_missing_name(learner):
    def short_lesson(notebook):
        def step(source, *tags):
            return new_code_cell(source, execution_count=1, metadata={"tags": list(tags)})

        past_the_predictions(notebook)
        wipe = "import os, shutil\nshutil.rmtree('scratch', ignore_errors=True)\nos.mkdir('scratch')\nstate = 'up'"
        notebook.cells = [
            step(wipe, "setup"),
            step("open('scratch/dag.py', 'w').write('the lesson')"),
            *(cell for cell in notebook.cells if metadata_of(cell).get("exercise") == ID),
            step("state = 'stopped'", "teardown"),
            step("print('It is', state)"),
            new_code_cell("print(of_the_exercise)"),
            new_code_cell("print(copies.dag_id)"),
        ]
        notebook.metadata.daglab.outline = [item for item in notebook.metadata.daglab.outline if item["id"] == ID]
        next(cell for cell in notebook.cells if EXERCISE in cell.source).source += "\n1 / 0\nof_the_exercise = 1"

    (scratch := learner.folder / "scratch").mkdir(exist_ok=True)
    for name in ("dag.py", "added.py"):
        (scratch / name).write_text("mine")
    learner.open_new("01", short_lesson)
    learner.run("It is")
    learner.notice.evaluate("node => { node.onclick = () => { window.justAfterClick = node.innerText.trim() } }")
    learner.press("Run what is above, then")
    expect(learner.output("It is")).to_have_text("It is up")
    assert learner.page.evaluate("justAfterClick") == "Running…"  # with no button, which could take the focus
    assert [(scratch / name).read_text() for name in ("dag.py", "added.py")] == ["mine", "mine"]
    learner.run("state = 'stopped'")
    learner.wait_for_kernel()
    learner.run("It is")
    learner.press("Run what is above, then")  # the setup, which the teardown has undone
    expect(learner.notice).to_be_hidden()
    expect(learner.output("It is")).to_have_text("It is up")

    learner.run("print(of_the_exercise)")
    expect(learner.notice).to_contain_text("“of_the_exercise” comes from “Exercise 1")
    learner.press("OK")
    learner.run("print(copies")
    learner.press("Put it back")
    expect(learner.output("print(copies")).to_have_text("three_shops")


@by_mouse
def test_check_and_a_prediction_can_be_tried_again_however_they_ended(learner):
    question = 'choose("01.five_files"'
    learner.open_new("01")
    learner.run(question)
    expect(learner.cell(question)).to_contain_text("Choose an answer")
    expect(learner.cell(question)).to_have_class(re.compile("jp-mod-active"))
    expect(learner.panel.locator(".daglab-asks").first).to_be_in_viewport()

    waiting = learner.folder / "waiting"
    waiting.unlink(missing_ok=True)
    learner.page.evaluate(
        "code => jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code }).done",
        "import time, daglab\nchoose = daglab.choose\ndef wait(*_, **__):\n"
        f"    daglab.choose = choose; open({str(waiting)!r}, 'w').close(); time.sleep(600)\ndaglab.choose = wait",
    )
    learner.press("a ", question)
    while not waiting.exists():
        learner.page.wait_for_timeout(100)
    learner.command("notebook:interrupt-kernel")
    learner.press("Run it again", question)
    expect(learner.output(question)).to_contain_text("What Airflow does")

    learner.command("daglab:skip-predictions")
    shorten = "from daglab.exercises import watchdog; watchdog.COMPUTING_SECONDS = 1"
    for code, told in [(f"{shorten}\nwhile True: pass", "Does a loop end?"), ("import os; os._exit(1)", "try again")]:
        learner.type_into(EXERCISE, f"{EXERCISE}\n{code}")
        learner.press("Check", CHECK)
        expect(learner.cell(CHECK)).to_contain_text(told)
        expect(learner.cell(CHECK)).not_to_contain_text("Checking…")
    learner.page.locator(".jp-Dialog").get_by_role("button").last.click()  # that the kernel has died


def test_a_notebook_of_0_1_0_opens_whole_and_gains_the_buttons(learner, old_folder):
    path = shutil.copy(old_folder / "01_expand_basics.ipynb", learner.folder / "copy-old.ipynb")
    learner.open(path)
    expect(learner.notice).to_contain_text("The kernel is new")
    expect(learner.output(CHECK)).to_contain_text("Right.")
    expect(learner.output('check("01.no_shop_left_out")')).to_contain_text("Not yet.")
    chosen = learner.cell('choose("01.five_files"').locator("[aria-pressed=true]")
    expect(chosen).to_contain_text("It counts five files.")
    expect(learner.cell("run = sales.test(")).to_be_hidden()
    learner.command("notebook:clear-all-cell-outputs")
    learner.close()
    [lesson] = [lesson for lesson in progress.read(learner.folder).lessons if lesson.number == "01"]
    assert (lesson.right, lesson.answered) == (1, 1)
