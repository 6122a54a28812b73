"""Save Airflow from building the same SQL statement again and again. Every statement is still executed."""

from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import Any

from airflow.jobs.scheduler_job_runner import SchedulerJobRunner
from airflow.models import task_coordinates
from airflow.models.xcom import XComModel
from airflow.sdk.execution_time.lazy_sequence import LazyXComSequence

from daglab.engine.patching import around

_PAGE = 256


def install() -> None:
    @lru_cache(maxsize=256)
    def built(builder: Any, *args: Hashable, **kwargs: Hashable) -> Any:
        return builder(*args, **kwargs)

    @around(SchedulerJobRunner, "_build_schedulable_tis_query")
    def queue_query(stock: Any, runner: Any, *args: Any) -> Any:
        *starved, most = args
        return built(stock, runner, *map(frozenset, starved), most)

    @around(task_coordinates, "public_map_index_expression")
    def map_index_expression(stock: Any, model: Any) -> Any:
        return built(stock, model)

    # Each instance of a mapped task reads the same list.
    @around(XComModel, "get_many")
    def xcom_query(stock: Any, **filters: Any) -> Any:
        repeats = "producer_ids" not in filters and all(isinstance(each, Hashable) for each in filters.values())
        return built(stock, **filters) if repeats else stock(**filters)

    # Stock fetches a reducer's values with one request each.
    @around(LazyXComSequence, "__iter__")
    def in_pages(_stock: Any, values: Any) -> Iterator[Any]:
        start = 0
        while page := values[start : start + _PAGE]:
            yield from page
            if len(page) < _PAGE:
                return
            start += _PAGE
