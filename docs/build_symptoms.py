"""Write docs/reference/symptoms.md from the rows in src/daglab/explain/symptoms.toml."""

from pathlib import Path

from daglab.explain import symptoms

DOCS = Path(__file__).parent
INTRODUCTION = """\
# Symptoms

Search this page for a few words of your error. The texts are those of Airflow 3.4.1, and the lesson in each row runs \
the mistake, except in the last table and where the row says "see". \
For an unknown argument, import or template name, see also \
[Airflow 2 to 3](airflow-2-to-3.md). daglab prints a row under an error in a cell, a task or `daglab run` when the run \
shows that row's cause.

<!-- Built by docs/build_symptoms.py from src/daglab/explain/symptoms.toml. Edit the rows there. -->
"""
HEADINGS = {
    "outcome": "No error, but the wrong outcome",
    "parse": "The DAG does not parse",
    "task": "A task fails",
    "elsewhere": "In your own Airflow\n\nNo cell shows these as your Airflow does. The lesson explains the cause.",
}


def page() -> str:
    notebooks = {path.name[:2]: f"{path.name}.ipynb" for path in (DOCS.parent / "lessons").glob("[0-9][0-9]_*")}
    lines = [INTRODUCTION]
    for section, heading in HEADINGS.items():
        has_errors = section in ("parse", "task")
        lines += [f"## {heading}\n", f"| {'Error' if has_errors else 'Symptom'} | Cause | Fix | Lesson |"]
        lines.append("| --- | --- | --- | --- |")
        for row in symptoms.index()[section]:
            symptom = f"`{row.symptom}`" if has_errors else row.symptom
            link = f"[{row.lesson}](../../notebooks/{notebooks[row.lesson]})"
            link = link if row.in_lesson else f"see {link}"
            # A bare pipe ends a table's cell, even inside backticks.
            cells = [cell.replace("|", "\\|") for cell in (symptom, row.cause, row.fix, link)]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    (DOCS / "reference" / "symptoms.md").write_text(page(), encoding="utf-8")
