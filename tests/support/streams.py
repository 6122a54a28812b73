"""A cell's output as text that does not depend on whether the kernel flushed stdout or stderr first."""

from daglab.course.notebooks import output_text


def text_by_stream(cell):
    return output_text(sorted(cell.outputs, key=lambda output: output.get("name", "")))
