"""The results of `daglab check` as JUnit XML: a suite for each notebook, a case for each cell."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from daglab.course.check import Checked

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(results: Sequence[Checked], path: Path) -> None:
    root = Element("testsuites", name="daglab check")
    for result in results:
        name = os.path.relpath(result.path)
        suite = SubElement(root, "testsuite", name=name, time=f"{sum(cell.seconds for cell in result.cells):.3f}")
        if result.error:
            SubElement(SubElement(suite, "testcase", classname=name, name="notebook"), "error", message=result.error)
        for cell in result.cells:
            case = SubElement(suite, "testcase", classname=name, name=cell.name, time=f"{cell.seconds:.3f}")
            if cell.outcome != "passed":
                kind = "failure" if cell.outcome == "failed" else "skipped"
                SubElement(case, kind, message=cell.message).text = cell.detail
    for element in (root, *root):
        for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    path.write_text(f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n', encoding="utf-8")
