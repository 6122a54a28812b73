"""Keeps a proof's verdicts on disk, so that proving again pays only for what changed."""

import ast
import json
from dataclasses import astuple, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from daglab.bridge.empty_database import cache_folder
from daglab.core import courses
from daglab.core.files import checksum, read_manifest, write_atomically
from daglab.exercises import catalog, judging
from daglab.exercises.proofs.syntax import called
from daglab.exercises.results import Result

# Which earlier verdicts count: none, those of this very check, or also any that came out as it should.
Reuse = Literal["nothing", "unchanged", "all_but_faults"]


@dataclass(frozen=True)
class Verdict:
    is_right: bool
    mistake: str | None
    told: str

    @classmethod
    def of(cls, result: Result) -> "Verdict":
        told = "\n".join([result.message, *(f"{label}: {fact}" for label, fact in result.facts)])
        return cls(result.outcome == "right", result.mistake, result.message if result.outcome == "right" else told)


class Verdicts:
    def __init__(self, id: str, reuse: Reuse) -> None:
        self._id, self._reuse = id, reuse
        self._path = cache_folder() / "proofs" / f"{id}.json"
        self._check = _fingerprint(catalog.file_of(id))
        self._kept = {} if reuse == "nothing" else read_manifest(self._path)

    def on(self, source: str, should_pass: bool) -> Verdict:
        key = checksum(source.encode())
        if key in self._kept:
            check, *fields = self._kept[key]
            verdict = Verdict(*fields)
            was_sound = verdict.is_right == should_pass and verdict.mistake != "unreadable"
            if check == self._check or (self._reuse == "all_but_faults" and was_sound):
                return verdict
        verdict = Verdict.of(judging.examine(self._id, source))
        if self._reuse != "nothing":
            self._kept[key] = [self._check, *astuple(verdict)]
            write_atomically(self._path, json.dumps(self._kept))
        return verdict


def files_behind(path: Path) -> list[Path]:
    """Return an exercise's file, and the files of its lesson that it imports."""
    files = [path]
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == 1:
                modules = [node.module] if node.module else [alias.name for alias in node.names]
                files += [other for name in modules if (other := file.with_name(f"{name}.py")) not in files]
    return files


def _fingerprint(path: Path) -> str:
    """Return a checksum of a check and all that it may use. The brief, the hints and the lists are left out."""
    parts = [version("daglab"), version("apache-airflow-core")]
    if (course := courses.of_lesson(path.parents[1])) != courses.BUILT_IN:  # daglab's data goes with its version
        parts += [checksum(file.read_bytes()) for file in course.files().values()]
    for file in files_behind(path):
        for statement in ast.parse(file.read_bytes()).body:
            value = getattr(statement, "value", statement)
            if called(value) == "Exercise":
                parts += [ast.dump(argument) for argument in value.keywords if argument.arg in ("check", "solution")]  # type: ignore[union-attr]
            else:
                parts.append(ast.dump(statement))
    return checksum("\n".join(parts).encode())
