"""Waits at production values. A DAG whose id ends in _fails or _stuck is meant to; any other is meant to succeed."""

# %%
import time
from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLBranchOperator, HITLOperator
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor
from airflow.sdk import DAG, PokeReturnValue, task
from airflow.sdk.exceptions import AirflowFailException

HOUR = timedelta(hours=1)

# %%
with DAG("retries") as retries:

    @task(retries=2)
    def succeeds_on(number, ti=None):
        if ti.try_number < number:
            raise ConnectionError("not yet")
        return ti.try_number

    succeeds_on.expand(number=[1, 3])
retries.test()

# %%
with DAG("retrying_fails") as retrying_fails:

    @task(retries=1, retry_exponential_backoff=2)
    def never():
        raise ConnectionError("never")

    @task(retries=3)
    def gives_up():
        raise AirflowFailException("no use")

    [never(), gives_up()] >> EmptyOperator(task_id="after")
retrying_fails.test()

# %%
with DAG("sensors") as sensors:
    pokes = []

    @task.sensor(timeout=600)
    def third_poke():
        pokes.append(1)
        return PokeReturnValue(len(pokes) == 3, len(pokes))

    @task.sensor(mode="reschedule", timeout=600)
    def second_start(task_reschedule_count=None):
        return PokeReturnValue(task_reschedule_count == 1, "came")

    third_poke()
    second_start()
sensors.test()

# %%
with DAG("sensor_timeout_fails") as sensor_timeout_fails:

    @task.sensor(timeout=90)
    def never_true():
        return False

    never_true.override(retries=1)()
    never_true.override(task_id="rescheduled", mode="reschedule")()
    never_true.override(task_id="soft", soft_fail=True)()
sensor_timeout_fails.test()

# %%
with DAG("time_triggers") as time_triggers:
    TimeDeltaSensor(task_id="poking", delta=timedelta(minutes=5))
    TimeDeltaSensor(task_id="deferred", delta=HOUR, deferrable=True)
    WaitSensor(task_id="ended_by_its_trigger", time_to_wait=HOUR, deferrable=True)
time_triggers.test()

# %%
with DAG("execution_timeout_fails") as execution_timeout_fails:

    @task(execution_timeout=HOUR)
    def sleeps(hours):
        time.sleep(hours * 3600)
        return hours

    sleeps.expand(hours=[0.5, 2])
execution_timeout_fails.test()

# %%
with DAG("nobody_answers") as nobody_answers:
    question = {"subject": "Publish?", "options": ["publish", "hold"]}
    choice = HITLBranchOperator(task_id="ask", defaults="hold", response_timeout=HOUR, **question)
    choice >> [EmptyOperator(task_id="publish"), EmptyOperator(task_id="hold")]
nobody_answers.test()

# %%
with DAG("no_default_fails") as no_default_fails:
    HITLOperator(task_id="ask", subject="Publish?", options=["yes"], response_timeout=HOUR)
no_default_fails.test()

# %%
with DAG("no_timeout_stuck") as no_timeout_stuck:
    HITLOperator(task_id="ask", subject="Publish?", options=["yes"]) >> EmptyOperator(task_id="after")
no_timeout_stuck.test()

# %%
with DAG("run_timeout_fails", dagrun_timeout=HOUR) as run_timeout_fails:
    HITLOperator(task_id="ask", subject="Publish?", options=["yes"]) >> EmptyOperator(task_id="after")
run_timeout_fails.test()
