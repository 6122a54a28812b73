"""What Airflow 3 calls the things that it no longer has under their Airflow 2 names."""

import re

_OPERATORS = "airflow.providers.standard.operators"
_SENSORS = "airflow.providers.standard.sensors"
_ADVICE = {
    r"schedule_interval|argument 'timetable'": "use schedule=",
    r"next_execution_date|next_ds\b": "use data_interval_end",
    r"execution_date\b": "use logical_date",
    r"argument 'concurrency'": "use max_active_tasks=",
    r"task_concurrency": "use max_active_tis_per_dag=",
    r"provide_context": "leave provide_context out; the context is always passed",
    r"default_view|argument 'orientation'": "leave that argument out",
    r"operators\.dummy|DummyOperator": f"use EmptyOperator from {_OPERATORS}.empty",
    r"operators\.python_operator": f"import from {_OPERATORS}.python",
    r"operators\.bash_operator": f"import from {_OPERATORS}.bash",
    r"operators\.branch_operator": f"import from {_OPERATORS}.branch",
    r"operators\.latest_only_operator": f"import from {_OPERATORS}.latest_only",
    r"operators\.dagrun_operator": f"import from {_OPERATORS}.trigger_dagrun",
    r"sensors\.external_task_sensor": f"import from {_SENSORS}.external_task",
    r"sensors\.base_sensor_operator": "import BaseSensorOperator from airflow.sdk",
    r"operators\.subdag|SubDagOperator": "use a task group, from airflow.sdk, or TriggerDagRunOperator",
    r"days_ago|airflow\.utils\.dates": "use a fixed date, such as pendulum.datetime(2026, 1, 1)",
    r"(?i)none_failed_or_skipped": "the rule is none_failed_min_one_success",
    r"received 'dummy'|\bDUMMY\b": "the rule is always",
    r"apply_defaults|airflow\.utils\.decorators": "leave @apply_defaults out",
    r"airflow\.contrib": "what was in airflow.contrib is in the packages under airflow.providers",
}


def airflow_3_advice(error: str) -> str:
    """A sentence on what to write now, or nothing if the error does not look like Airflow 2 code."""
    advice = next((advice for pattern, advice in _ADVICE.items() if re.search(pattern, error)), None)
    return f"That is Airflow 2; in Airflow 3, {advice}." if advice else ""
