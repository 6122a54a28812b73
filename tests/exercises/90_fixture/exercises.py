# ruff: noqa: F841
"""One exercise of each kind that the framework must serve, beyond a single DAG on hidden files."""

from datetime import UTC, datetime
from functools import partial

from daglab.exercises import Choice, Exercise, Prediction, edit

exercise = partial(Exercise, title="Title", brief="Brief.", hints=["Hint."], why="Why.")


def solution():
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import DAG

    with DAG("parent"):
        TriggerDagRunOperator(task_id="go", trigger_dag_id="child", conf={"shop": "{{ var.value.shop }} {{ ds }}"})


def check(lab):
    lab.given("a Variable and a date", variables={"shop": "jetty"})
    lab.dag("child")
    run = lab.run("parent", logical_date=datetime(2026, 4, 14, tzinfo=UTC))
    lab.expect("the children", [child.values("publish") for child in run.caused], [["jetty 2026-04-14"]])


trigger_child = exercise(
    solution=solution,
    starter=edit({" {{ ds }}": ""}),
    check=check,
    wrong={"task_failed": edit({'"child"': '"nobody"'}), "no_dag": edit({'"parent"': '"other"'})},
)


def solution():
    from airflow.sdk import Asset, dag, task

    @dag
    def producer():
        task(lambda: None, task_id="write", outlets=[Asset("totals")])()

    @dag(schedule=[Asset("totals")])
    def consumer():
        task(lambda: None, task_id="read")()

    producer()
    consumer()


def check(lab):
    lab.dag("consumer")
    lab.expect("the runs caused", [run.dag_id for run in lab.run("producer").caused], ["consumer"])


producer_and_consumer = exercise(
    solution=solution,
    starter=edit({'schedule=[Asset("totals")]': ""}),
    check=check,
    wrong={"no_dag": edit({"producer()\nconsumer()": "producer()"})},
)


def solution():
    from datetime import timedelta

    from airflow.sdk import dag, task

    @dag
    def flaky():
        @task(retries=1, retry_delay=timedelta(minutes=10))
        def fetch(ti):
            assert ti.try_number > 1

        fetch()

    flaky()


def check(lab):
    tries = lab.run("flaky").instance("fetch").tries
    lab.expect("the tries", [each.state for each in tries], ["failed", "success"])
    lab.suspect(True, "hasty", "Wait longer.")
    lab.expect("the minutes between them", round((tries[1].start - tries[0].end).total_seconds() / 60), 10)


patient = exercise(
    solution=solution,
    starter=edit({"retries=1": "retries=0"}),
    check=check,
    wrong={"hasty": edit({"minutes=10": "minutes=1"}), "cannot_follow": edit({"retries=1": "task_id='x', retries=1"})},
)


def under_test():
    from airflow.sdk import dag, task

    @dag
    def tested():
        task(lambda: 1 / 1, task_id="divide")()

    subject = tested()


def solution():
    def test_succeeds(subject):
        assert subject.test().state == "success"


def check(lab):
    test = lab.function("test_succeeds")
    lab.expect("the error on a sound DAG", lab.error_of(test, lab.define(under_test)["subject"]), None)
    if not lab.error_of(test, lab.define(edit({"1 / 1": "1 / 0"}, of=under_test))["subject"]):
        lab.fail("cannot_fail", "Your test passes on a broken DAG.")


write_a_test = exercise(
    solution=solution,
    starter=edit({'assert subject.test().state == "success"': "pass"}),
    check=check,
    wrong={"cannot_fail": edit({'.state == "success"': ""}), "no_function": edit({"test_succeeds": "test_other"})},
)


def solution():
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG

    with DAG("ported", schedule=None):
        BashOperator(task_id="say", bash_command="true")


def check(lab):
    lab.given("no input")
    lab.graph("ported")
    lab.suspect(lab.warnings, "old_import", "That import is deprecated.")
    lab.expect("the warnings", lab.warnings, [])


port = exercise(
    solution=solution,
    starter=edit({"schedule=": "schedule_interval="}),
    starter_raises=True,
    check=check,
    wrong={"old_import": edit({"providers.standard.": ""}), "cell_raised": edit({"bash_command": "command"})},
)

default_shop = Prediction(
    question="What does it return?",
    observe=lambda lab: lab.run("child").instance("publish").return_value,
    choices=[Choice("market", "Not given.", "market"), Choice("none", "The default.", "none")],
    answer="a",  # wrong on purpose: the run decides
)
