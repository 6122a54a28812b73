"""ExternalTaskSensor and assets. A DAG whose id ends in _fails is meant to; any other is meant to succeed."""

# %%
from datetime import timedelta

import pendulum
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, task

DAY = pendulum.datetime(2026, 3, 2)


@task
def divide(by):
    return 12 // by


def sensors(dag_id, **options):
    modes = {"poke": {}, "reschedule": {"mode": "reschedule"}, "deferred": {"deferrable": True}}
    return [ExternalTaskSensor(task_id=name, external_dag_id=dag_id, **mode, **options) for name, mode in modes.items()]


@task
def events(triggering_asset_events=None):
    return sorted((asset.name, event.extra["n"]) for asset, found in triggering_asset_events.items() for event in found)


def update(asset):
    @task(task_id=f"update_{asset.name}", outlets=[asset])
    def send(n, outlet_events=None):
        outlet_events[asset].extra = {"n": 12 // n}

    return send


# %%
with DAG("earlier") as earlier:
    divide(3)
with DAG("finds_an_earlier_run") as finds_an_earlier_run:
    sensors("earlier", external_task_id="divide", execution_delta=timedelta(hours=1))
earlier.test(logical_date=DAY)
finds_an_earlier_run.test(logical_date=DAY.add(hours=1))

# %%
with DAG("later") as later:
    divide(3)
with DAG("waits_for_a_later_run") as waits_for_a_later_run:
    sensors("later")
    divide(1) >> TriggerDagRunOperator(task_id="start", trigger_dag_id="later", logical_date=DAY)
waits_for_a_later_run.test(logical_date=DAY)

# %%
with DAG("other_date") as other_date:
    divide(3)
with DAG("timeout_fails") as timeout_fails:
    sensors("other_date", timeout=600)
other_date.test(logical_date=DAY)
timeout_fails.test(logical_date=DAY.add(minutes=1))

# %%
with DAG("soft_timeout") as soft_timeout:
    sensors("never_defined", timeout=600, soft_fail=True)
soft_timeout.test(logical_date=DAY)

# %%
with DAG("upstream_fails") as upstream_fails:
    divide(0)
with DAG("failed_states_fails") as failed_states_fails:
    sensors("upstream_fails", external_task_id="divide", failed_states=["failed"])
upstream_fails.test(logical_date=DAY)
failed_states_fails.test(logical_date=DAY)

# %%
flour, sugar = Asset("flour"), Asset("sugar")

# %%
with DAG("needs_both", schedule=flour & sugar):
    events()
with DAG("needs_either", schedule=flour | sugar):
    events()
with DAG("sends_flour") as sends_flour:
    update(flour)(1)
with DAG("sends_sugar") as sends_sugar:
    update(sugar)(2)
sends_flour.test()
sends_sugar.test()

# %%
loaves, crumbs = Asset("loaves"), Asset("crumbs")
with DAG("second_link", schedule=[crumbs]):
    events()
with DAG("first_link", schedule=[loaves]):
    events() >> update(crumbs)(4)
with DAG("mapped_producer_fails") as mapped_producer_fails:
    update(loaves).expand(n=[0, 3])
mapped_producer_fails.test()

# %%
with DAG("hourly", schedule="@hourly", start_date=DAY, catchup=True) as hourly:
    divide(4)
hourly.test(logical_date=DAY.add(days=1))
