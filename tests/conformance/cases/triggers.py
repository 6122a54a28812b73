"""TriggerDagRunOperator. A DAG whose id ends in _fails or _stuck is meant to; any other is meant to succeed."""

# %%
import pendulum
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, task

import daglab

DAY = pendulum.datetime(2026, 3, 2)
daglab.set_pool("one", 1)


def child(dag_id, **options):
    with DAG(dag_id, params={"n": 1}, **options) as dag:

        @task
        def divide(params=None):
            return 12 // params["n"]

        divide()
    return dag


def trigger(task_id, dag_id, **options):
    return TriggerDagRunOperator(task_id=task_id, trigger_dag_id=dag_id, **options)


# %%
child("plain_child")
with DAG("goes_on") as goes_on:
    trigger("good", "plain_child", conf={"n": 4, "day": "{{ ds }}"})
    trigger("bad", "plain_child", conf={"n": 0})
goes_on.test(logical_date=DAY)

# %%
child("awaited_child")
with DAG("waits") as waits:
    trigger("in_a_slot", "awaited_child", wait_for_completion=True)
    trigger("deferred", "awaited_child", wait_for_completion=True, deferrable=True)
waits.test()

# %%
child("failing_child")
with DAG("waiting_fails") as waiting_fails:
    bad = {"conf": {"n": 0}, "wait_for_completion": True}
    trigger("in_a_slot", "failing_child", retries=1, **bad)
    trigger("deferred", "failing_child", deferrable=True, **bad)
    trigger("failure_allowed", "failing_child", allowed_states=["failed"], failed_states=[], **bad)
    trigger("success_refused", "failing_child", wait_for_completion=True, failed_states=["success"])
waiting_fails.test()

# %%
child("mapped_child")
with DAG("mapped") as mapped:
    TriggerDagRunOperator.partial(task_id="each", trigger_dag_id="mapped_child", wait_for_completion=True).expand(
        conf=[{"n": 1}, {"n": 2}, {"n": 3}]
    )
mapped.test()

# %%
child("grandchild")
with DAG("middle") as middle:
    trigger("down", "grandchild", conf={"n": 6}, wait_for_completion=True, deferrable=True)
with DAG("nested") as nested:
    trigger("down", "middle", wait_for_completion=True)
nested.test()

# %%
child("dated_child")
with DAG("same_date_fails") as same_date_fails:
    first = trigger("first", "dated_child", logical_date=DAY)
    first >> trigger("again", "dated_child", logical_date=DAY)
    first >> trigger("skips", "dated_child", logical_date=DAY, skip_when_already_exists=True)
same_date_fails.test()

# %%
child("named_child")
with DAG("same_id_fails") as same_id_fails:
    trigger("first", "named_child", trigger_run_id="fixed") >> trigger("again", "named_child", trigger_run_id="fixed")
same_id_fails.test()

# %%
child("reset_child")
with DAG("resets") as resets:
    fixed = {"trigger_run_id": "fixed", "logical_date": DAY, "wait_for_completion": True}
    trigger("first", "reset_child", conf={"n": 2}, **fixed) >> trigger(
        "again", "reset_child", conf={"n": 3}, reset_dag_run=True, **fixed
    )
resets.test()

# %%
child("paused_child", is_paused_upon_creation=True)
with DAG("paused_goes_on") as paused_goes_on:
    trigger("start", "paused_child")
with DAG("paused_fails") as paused_fails:
    trigger("start", "paused_child", fail_when_dag_is_paused=True)
paused_goes_on.test()
paused_fails.test()

# %%
held = child("held_child")
with DAG("paused_stuck") as paused_stuck:
    trigger("in_a_slot", "held_child", wait_for_completion=True)
    trigger("deferred", "held_child", wait_for_completion=True, deferrable=True)
daglab.pause(held)
paused_stuck.test()

# %%
with DAG("unknown_fails") as unknown_fails:
    trigger("start", "no_such_dag")
unknown_fails.test()

# %%
child("pooled_child", default_args={"pool": "one"})
with DAG("pool_stuck") as pool_stuck:
    trigger("holds_the_pool", "pooled_child", wait_for_completion=True, pool="one")
pool_stuck.test()
