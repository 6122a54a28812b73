"""The DAG in run.svg: daglab run docs/images/daily_sales.py --dag daily_sales --picture docs/images/run.svg"""

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import dag, task

ROWS = {"harbour": 128, "market": 214, "station": 96, "mill": 57}


@dag
def daily_sales():
    @task
    def list_shops():
        return list(ROWS)

    @task
    def count_sales(shop):
        return ROWS[shop]

    @task.branch
    def enough(counts):
        return "publish" if sum(counts) > 100 else "ask_shops"

    @task
    def ask_shops():
        print("Please send today's sales.")

    publish = TriggerDagRunOperator(task_id="publish", trigger_dag_id="website", conf={"day": "Mon"})
    enough(count_sales.expand(shop=list_shops())) >> [ask_shops(), publish]


@dag
def website():
    @task
    def render(dag_run=None):
        return f"{dag_run.conf['day']}.html"

    render()


daily_sales()
website()
