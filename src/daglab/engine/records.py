"""From what `dag.test()` returns to its record, without importing Airflow."""

from daglab.errors import DaglabError
from daglab.record import Run

ATTRIBUTE = "daglab_record"


def record_of(run: object) -> Run:
    """The frozen record of a run, as it stood when the call that returned `run` ended."""
    record = run if isinstance(run, Run) else getattr(run, ATTRIBUTE, None)
    if not isinstance(record, Run):
        raise DaglabError(f"Expected a run, as `run = my_dag.test()` gives, and got {type(run).__name__}.")
    return record
