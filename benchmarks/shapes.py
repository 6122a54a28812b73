"""The DAGs that the benchmark runs. `build(shape, size)` has `size` task instances, give or take one."""

from itertools import pairwise

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, task, task_group


@task
def numbers(count):
    return list(range(count))


@task
def step(value):
    return value + 1


@task(trigger_rule="none_failed")
def total(values):
    return sum(values)


@task.branch
def pick(choice):
    return choice


def chain(size):
    value = 0
    for _ in range(size):
        value = step(value)


def fan_out(size):
    total(step.expand(value=numbers(size - 2)))


def mapped_group(size):
    @task_group
    def lane(value):
        return step(step(value))

    total(lane.expand(value=numbers((size - 1) // 2)))


def branches(size):
    start = numbers(0)
    for index in range(size // 4):
        sides = [step.override(task_id=f"{side}_{index}")(index) for side in ("left", "right")]
        join = EmptyOperator(task_id=f"join_{index}", trigger_rule="none_failed_min_one_success")
        start >> pick(f"left_{index}") >> sides >> join


def classic(size):
    tasks = [PythonOperator(task_id=f"op_{index}", python_callable=abs, op_args=[index]) for index in range(size)]
    layers = [tasks[start : start + 5] for start in range(0, size, 5)]
    for above, below in pairwise(layers):
        for upstream in above:
            upstream >> below


BUILDERS = {builder.__name__: builder for builder in (chain, fan_out, mapped_group, branches, classic)}


def build(shape, size):
    with DAG(f"{shape}_{size}") as dag:
        BUILDERS[shape](size)
    return dag
