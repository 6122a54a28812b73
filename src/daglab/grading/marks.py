"""What grading finds, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

Outcome = Literal["missing", "not_attempted", "stopped", "not_yet", "right"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)  # from worst to best


@dataclass(frozen=True)
class Mark:
    outcome: Outcome
    mistake: str | None = None  # the check's name for what is wrong, or the limit that stopped the answer
    message: str = ""

    @property
    def rank(self) -> int:
        return OUTCOMES.index(self.outcome)


@dataclass(frozen=True)
class Learner:
    name: str
    marks: Mapping[str, Mark]  # by exercise id
    notes: tuple[str, ...] = ()  # trouble with files and cells

    @property
    def right(self) -> int:
        return sum(mark.outcome == "right" for mark in self.marks.values())


@dataclass(frozen=True)
class Gradebook:
    exercises: Mapping[str, str]  # titles by id, in the order of the course
    learners: tuple[Learner, ...]
    quick: bool = False
    notes: tuple[str, ...] = ()
