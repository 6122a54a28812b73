"""`daglab run --let-pass` and `--backfill`."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from daglab.cli.options import parse_date
from daglab.core.errors import DaglabError
from daglab.record.period import Period

_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes"}


def asked_for(
    let_pass: str | None,
    start: str | None,
    backfill: tuple[str, str] | None,
    reprocess: str | None,
    logical_date: datetime | None,
    conf: dict[str, Any],
    picture: Path | None,
) -> Callable[[Sequence[Any]], Period] | None:
    """Check the options, and return what to do with the DAGs once they are loaded, or None for a single run."""
    if start and not let_pass:
        raise DaglabError("--start says when --let-pass begins. Add that, as in --let-pass 7d.")
    if reprocess and not backfill:
        raise DaglabError("--reprocess says which runs --backfill makes again. Add that, with its two dates.")
    if not (let_pass or backfill):
        return None
    if (let_pass and backfill) or logical_date:
        raise DaglabError("Give only one of --let-pass, --backfill and --logical-date.")
    if let_pass and conf:
        raise DaglabError("A scheduled run has no conf, so --conf does not go with --let-pass.")
    if picture and picture.suffix.lower() != ".html":
        raise DaglabError("The grid and the timeline are two pictures, so they are saved as a page. End it in .html.")
    length, began = _parse_length(let_pass or "1d"), parse_date(start, "--start") if start else None
    dates = [parse_date(text, "--backfill") for text in backfill or ()]

    def carry_out(dags: Sequence[Any]) -> Period:
        from daglab.core.progress import progress_line
        from daglab.engine import schedules

        options = {"run_conf": conf or None, "reprocess": (reprocess or "none").lower()}
        with progress_line() as progress:
            if let_pass:
                return schedules.let_pass(length, dags, began, progress=progress)
            for dag in dags:
                schedules.backfill(dag, dates[0], dates[1], options, progress=progress)
        return schedules.period_of(dags)

    return carry_out


def _parse_length(text: str) -> timedelta:
    if not (parts := re.fullmatch(r"([1-9][0-9]{0,4}) ?([wdhm])", text.strip().lower())):
        raise DaglabError(f"--let-pass {text!r} is not a length of time, like 2w, 7d, 12h or 30m.")
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])})
