from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from daglab.course.lessons import Lesson, find_lessons
from daglab.course.locations import ROOT
from daglab.course.notes import Part
from daglab.course.plans import FORMATS, plan, plans_page


class Numbered(Lesson):
    title = property(lambda self: self.name)


def course(timings):
    return {
        Numbered(Path(f"{number:02}_lesson")): [Part("core", core, True), Part("extra", extra, False)]
        for number, (core, extra) in enumerate(timings)
    }


def test_ninety_minutes_start_each_subject_and_spend_the_rest_on_extras():
    slots = plan(FORMATS[0], course([(18, 5)] * 14))
    assert [(slot.name[:2], slot.minutes, len(slot.left_out)) for slot in slots[1:-1]] == [
        ("00", 23, 0),
        ("01", 18, 1),
        ("07", 18, 1),
        ("10", 18, 1),
    ]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(10, 40), st.integers(1, 20)), min_size=14, max_size=14), st.sampled_from(FORMATS))
def test_a_plan_fits_its_time_keeps_the_order_and_cuts_no_core(timings, format):
    slots = plan(format, course(timings))
    assert sum(slot.minutes for slot in slots) <= format.minutes
    names = [slot.name for slot in slots if slot.lesson]
    assert names == sorted(names) != []
    assert not any(part.core for slot in slots for part in slot.left_out)


def test_the_plans_in_the_docs_are_current():
    assert (ROOT / "docs" / "plans.md").read_text(encoding="utf-8") == plans_page(find_lessons()), "Run: daglab build"
