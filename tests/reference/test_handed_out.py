import re
from urllib.parse import unquote

import locations
from markdown_it import MarkdownIt

from daglab.course import workspace

PAGES = {page.name for page in locations.REFERENCE.iterdir()}
OF_THE_CLINIC = {"cheat-sheet.md", "symptoms.md", "airflow-2-to-3.md"}


def targets(path):
    links = re.findall(r"\]\(([\w./%-]+\.(?:md|ipynb))[)#]", path.read_text(encoding="utf-8"))
    return {(path.parent / unquote(link)).resolve() for link in links}


def test_links_work_in_the_course():
    assert OF_THE_CLINIC | {"your-own-dags.md"} <= PAGES
    for page in locations.REFERENCE.iterdir():
        assert targets(page)
        assert [target for target in targets(page) if not target.is_file()] == []


def test_no_row_of_a_table_is_cut_short_by_a_bare_pipe():
    parser = MarkdownIt().enable("table")
    for page in locations.REFERENCE.parent.rglob("*.md"):
        text = page.read_text(encoding="utf-8")
        for table in (token for token in parser.parse(text) if token.type == "table_open"):
            rows = text.split("\n")[slice(*table.map)]
            pipes = [row.count("|") - row.count("\\|") for row in rows]
            assert [row for row, count in zip(rows, pipes, strict=True) if count != pipes[0]] == [], page.name


def test_a_learner_reaches_each_page_and_comes_back(tmp_path):
    workspace.prepare(tmp_path)
    workspace.refresh_contents(tmp_path)
    pages = {(tmp_path / "reference" / name).resolve() for name in PAGES}
    assert pages <= targets(tmp_path / workspace.CONTENTS)
    for path in (tmp_path / "13_debugging_clinic.ipynb", workspace.fresh_copy(tmp_path, "13")):
        assert {page for page in pages if page.name in OF_THE_CLINIC} <= targets(path)
    assert [target for page in pages for target in targets(page) if not target.is_file()] == []


def test_no_link_of_a_lesson_leads_out_of_the_work_folder(tmp_path):
    workspace.prepare(tmp_path)
    assert [target for path in tmp_path.glob("[0-9]*.ipynb") for target in targets(path) if not target.exists()] == []
