import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit

DAY = "2026-04-14"  # not among the course's files, so that no answer can know what it holds


def ran(run, *task_ids):
    return [task_id for task_id in task_ids if run.states(task_id) == ["success"]]


def make_database(rows):
    with closing(sqlite3.connect("sales.db")) as database, database:
        database.execute("CREATE TABLE sales (day TEXT, shop TEXT, item TEXT, quantity INTEGER)")
        database.executemany("INSERT INTO sales VALUES (?, 'jetty', ?, ?)", rows)
    daglab.set_connection("sales_db", conn_type="sqlite", host=str(Path("sales.db").absolute()))


# Exercise 1: repair


def solution():
    from airflow.providers.common.sql.operators.sql import BranchSQLOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import Param, dag

    @dag(params={"day": Param("2026-03-04", type="string", format="date")})
    def bun_offer():
        few_sold = BranchSQLOperator(
            task_id="few_sold",
            conn_id="sales_db",
            sql="""
                SELECT COALESCE(SUM(quantity), 0) < 10
                FROM sales
                WHERE day = '{{ params.day }}' AND item = 'cinnamon_bun'
            """,
            follow_task_ids_if_true=["half_price"],
            follow_task_ids_if_false=["full_price"],
        )
        few_sold >> [EmptyOperator(task_id="half_price"), EmptyOperator(task_id="full_price")]

    buns = bun_offer()


def check(lab: Lab):
    for sales, chosen in (([], "half_price"), ([4, 6], "full_price"), ([2, 7], "half_price")):
        lab.given(f"a day with sales of {sales} buns" if sales else "a day on which no bun was sold")
        others = [(DAY, "coffee", 30), ("2026-04-13", "cinnamon_bun", 40)]
        make_database([*others, *((DAY, "cinnamon_bun", quantity) for quantity in sales)])
        run = lab.run("bun_offer", {"day": DAY})
        error, got = str(run.instance("few_sold").error), ran(run, "half_price", "full_price")
        lab.suspect("'None'" in error, "null", "The query gave NULL, which is neither true nor false.")
        lab.suspect("No rows" in error, "no_row", "The query gave no row. It must give one on any day.")
        lab.suspect(
            not sales and got == ["full_price"],
            "none_is_few",
            "The query gives an answer now, but the wrong one: no buns at all is fewer than 10.",
        )
        lab.suspect(
            sales == [4, 6] and got == ["half_price"],
            "not_the_sum",
            "Two sales of 4 and 6 are 10 buns, which is not fewer than 10. Add up the quantities.",
        )
        lab.expect("the path that ran", got, [chosen])


TEST = "COALESCE(SUM(quantity), 0) < 10"
bun_query = Exercise(
    title="A query for every day",
    brief="""
        When fewer than 10 cinnamon buns were sold in a day, the next day's go at `half_price`. The branch fails on
        the very days when none was sold. Repair its query.
    """,
    solution=solution,
    starter=edit({TEST: "SUM(quantity) < 10"}),
    check=check,
    hints=[
        "What is `SUM(quantity)` when no row fits?",
        "`COALESCE(x, 0)` is `x`, or 0 if `x` is NULL. Put it around the sum, not around the comparison.",
    ],
    why="""
        With no rows the sum is NULL, and so is `NULL < 10`. `COALESCE` turns the sum into 0 before it is compared.
        Around the whole comparison it would turn "unknown" into "false", and keep the full price.
    """,
    also_right=[edit({TEST: "TOTAL(quantity) < 10"})],
    wrong={
        "no_row": edit({"'cinnamon_bun'": "'cinnamon_bun' GROUP BY day"}),
        "none_is_few": edit({TEST: "COALESCE(SUM(quantity) < 10, 0)"}),
        "not_the_sum": edit({TEST: "COUNT(*) < 10"}),
    },
)


# Exercise 2: repair


def solution():
    from datetime import time

    from airflow.providers.standard.operators.datetime import BranchDateTimeOperator
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag

    @dag
    def oven_tariff():
        check_time = BranchDateTimeOperator(
            task_id="check_time",
            target_lower=time(5),
            target_upper=time(21),
            use_task_logical_date=True,
            follow_task_ids_if_true="day_rate",
            follow_task_ids_if_false="night_rate",
        )
        check_time >> [EmptyOperator(task_id="night_rate"), EmptyOperator(task_id="day_rate")]

    tariff = oven_tariff()


def check(lab: Lab):
    lab.given("runs for 04:30, 05:30, 20:30 and 21:30")
    for each in lab.dag("oven_tariff").tasks:
        if not getattr(each, "use_task_logical_date", True):
            lab.fail("reads_the_clock", f"`{each.task_id}` reads the clock, so it ignores the time that a run is for.")
    got = {}
    for hour in (4, 5, 20, 21):
        run = lab.run("oven_tariff", logical_date=datetime(2026, 4, 14, hour, 30, tzinfo=UTC))
        got[f"{hour:02}:30"] = " and ".join(ran(run, "night_rate", "day_rate"))
    want = {"04:30": "night_rate", "05:30": "day_rate", "20:30": "day_rate", "21:30": "night_rate"}
    lab.suspect(
        got == want | {"04:30": "day_rate"},
        "across_midnight",
        "The hours after midnight get the day rate: the operator tests the night that begins on the run's own date.",
    )
    lab.suspect(
        all(got[time] not in ("", want[time]) for time in want),
        "not_swapped",
        "Each run took the wrong path. Your window is the day now, so true must lead to `day_rate`.",
    )
    lab.expect("the path that ran at each time", got, want)


FLAG = {"use_task_logical_date=True,": ""}
NIGHT = {"lower=time(5)": "lower=time(21)", "upper=time(21)": "upper=time(5)"}
PATHS = {'true="day_rate"': 'true="night_rate"', 'false="night_rate"': 'false="day_rate"'}
night_rate = Exercise(
    title="The night rate",
    brief="""
        Power for the ovens is cheaper from 21:00 to 05:00 UTC. A run whose logical date lies in those hours should
        take `night_rate`, and any other `day_rate`, whenever it is really executed. `check_time` has two faults.
    """,
    solution=solution,
    starter=edit(FLAG | NIGHT | PATHS),
    check=check,
    hints=[
        "Which time does the operator look at by default?",
        "The window from 05:00 to 21:00 does not cross midnight. What should happen inside it?",
    ],
    why="""
        `use_task_logical_date=True` ties the choice to the run and not to the clock. The day is one unbroken window
        on the run's own date, so testing for it works at any hour, and the night is all the rest.
    """,
    wrong={
        "reads_the_clock": edit(FLAG),
        "across_midnight": edit(NIGHT | PATHS),
        "not_swapped": edit(PATHS),
    },
)


# Exercise 3: write


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import BaseBranchOperator, Context, Variable, dag

    class BranchHolidayOperator(BaseBranchOperator):
        def __init__(self, *, closed: str, trading: str, **kwargs):
            super().__init__(**kwargs)
            self.closed, self.trading = closed, trading

        def choose_branch(self, context: Context) -> str:
            holidays = Variable.get("holidays", default="").split(",")
            day = context["logical_date"].date().isoformat()
            return self.closed if day in holidays else self.trading

    @dag
    def holiday_rota():
        branch = BranchHolidayOperator(task_id="is_holiday", closed="stay_shut", trading="open_shops")
        branch >> [EmptyOperator(task_id="stay_shut"), EmptyOperator(task_id="open_shops")]

    rota = holiday_rota()


def starter():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import BaseBranchOperator, Context, Variable, dag

    # Write BranchHolidayOperator here.

    @dag
    def holiday_rota():
        pass  # your tasks go here

    rota = holiday_rota()


def reused():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG

    def another_dag(operator):
        with DAG("holiday_deliveries"):
            branch = operator(task_id="is_holiday", closed="no_van", trading="send_van")
            branch >> [EmptyOperator(task_id="no_van"), EmptyOperator(task_id="send_van")]


def check(lab: Lab):
    lab.given("the holidays 2026-04-03 and 2026-04-06", variables={"holidays": "2026-04-03,2026-04-06"})
    for day, chosen in ((6, "stay_shut"), (7, "open_shops")):
        run = lab.run("holiday_rota", logical_date=datetime(2026, 4, day, 5, tzinfo=UTC))
        got = ran(run, "stay_shut", "open_shops")
        lab.suspect(
            len(got) == 2,
            "skips_nothing",
            "Both paths ran. Write `choose_branch`, and leave `execute` to `BaseBranchOperator`: it does the skipping.",
        )
        lab.suspect(
            got == ["open_shops"] and day == 6,
            "date_not_found",
            "The holiday was not found. Compare the logical date, as text such as `2026-04-06`, with the list.",
        )
        lab.expect(f"the path that ran on 2026-04-{day:02}", got, [chosen])

    lab.given("your operator in another DAG, with other ids and other holidays", variables={"holidays": "2026-05-01"})
    operator = lab.function("BranchHolidayOperator")
    lab.define(reused)["another_dag"](operator)
    run = lab.run("holiday_deliveries", logical_date=datetime(2026, 5, 1, tzinfo=UTC))
    lab.suspect(
        "valid task_ids" in str(run.instance("is_holiday").error),
        "fixed_ids",
        "The operator returns ids of its own. It should return the ones that it was given.",
    )
    lab.expect("the path that ran on 2026-05-01", ran(run, "no_van", "send_van"), ["no_van"])


holiday_operator = Exercise(
    title="An operator for holidays",
    brief="""
        The Variable `holidays` holds dates such as `2026-04-03,2026-04-06`. Write `BranchHolidayOperator`, which
        takes two task ids, `closed` and `trading`. It follows the first if the run's logical date is on a holiday,
        and otherwise the second. Use it in the DAG `holiday_rota`, to choose `stay_shut` or `open_shops`.

        To try it yourself, first run `daglab.set_variable("holidays", "2026-04-03")` in a new cell.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "Start from `BranchLocalWeekendOperator`. Read the Variable in `choose_branch`.",
        '`context["logical_date"].date().isoformat()` is text such as `2026-04-03`.',
    ],
    why="""
        The ids are arguments, so any DAG can use the operator. The Variable is read in `choose_branch`, at run time:
        in `__init__` it would be read each time the file is parsed.
    """,
    also_right=[edit({'context["logical_date"].date().isoformat()': 'context["ds"]'})],
    wrong={
        "skips_nothing": edit({"def choose_branch": "def execute"}),
        "date_not_found": edit({".date().isoformat()": ""}),
        "fixed_ids": edit({"return self.closed": 'return "stay_shut"', "else self.trading": 'else "open_shops"'}),
    },
)


# Exercise 4: repair


def solution():
    import sys

    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    LIGHTEST = 780

    @dag(params={"grams": [805, 770, 790]})
    def weigh_loaves():
        @task
        def read_scales(params: dict) -> list[int]:
            return params["grams"]

        @task.branch_external_python(python=sys.executable, expect_airflow=False)
        def judge_batch(grams: list[int], lightest: int) -> str:
            import statistics

            return "sell" if statistics.median(grams) >= lightest else "donate"

        paths = [EmptyOperator(task_id="sell"), EmptyOperator(task_id="donate")]
        judge_batch(read_scales(), LIGHTEST) >> paths

    weighing = weigh_loaves()


def check(lab: Lab):
    for grams, chosen in (([600, 780, 785], "sell"), ([900, 779, 775], "donate")):
        lab.given(f"loaves of {grams} grams")
        if not hasattr(lab.dag("weigh_loaves").task_dict.get("judge_batch"), "expect_airflow"):
            lab.fail("same_process", "`judge_batch` must still run in another Python.")
        run = lab.run("weigh_loaves", {"grams": grams})
        error = str(run.instance("judge_batch").error)
        lab.suspect("'statistics'" in error, "import_outside", "An import at the top of the cell does not travel.")
        lab.suspect("'LIGHTEST'" in error, "name_outside", "`LIGHTEST` does not travel either. An argument would.")
        lab.expect("the path that ran", ran(run, "sell", "donate"), [chosen])


IMPORT_OUTSIDE = {"import statistics\nreturn": "return", "import sys": "import statistics\nimport sys"}
NAME_OUTSIDE = {", lightest: int": "", ">= lightest": ">= LIGHTEST", "read_scales(), LIGHTEST": "read_scales()"}
travelling_function = Exercise(
    title="A function that travels",
    brief="""
        `judge_batch` chooses `sell` if the median loaf weighs at least `LIGHTEST` grams, and otherwise `donate`. It
        worked until it was moved to another Python. Make it work there.
    """,
    solution=solution,
    starter=edit(IMPORT_OUTSIDE | NAME_OUTSIDE),
    check=check,
    hints=[
        "The function uses two names that are defined outside it.",
        "Move the import into the function, and pass the weight as a second argument.",
    ],
    why="""
        Airflow writes the function's text into a script and runs that. Nothing else in the file goes along, so
        modules are imported inside, and values come in as arguments.
    """,
    also_right=[edit(NAME_OUTSIDE | {">= lightest": ">= 780"})],
    wrong={
        "import_outside": edit(IMPORT_OUTSIDE),
        "name_outside": edit(NAME_OUTSIDE),
        "same_process": edit({"branch_external_python(python=sys.executable, expect_airflow=False)": "branch"}),
    },
)


# Predictions


def observe(lab: Lab):
    lab.given("a database with no rows for Sunday")
    make_database([("2026-03-07", "coffee", 60)])
    run = lab.run("vehicle_by_query", {"day": "2026-03-08"})
    return run.instance("was_busy").state, ran(run, "book_van", "book_bike")


sunday_query = Prediction(
    question="What does `was_busy` do on Sunday?",
    observe=observe,
    choices=[
        Choice("It chooses the bike.", "In SQL the sum of no rows is not 0.", ("success", ["book_bike"])),
        Choice(
            "It skips both paths.", "A Python branch does that with `None`. This operator does not.", ("success", [])
        ),
        Choice("It fails.", "The query gives NULL, and the operator accepts only true or false.", ("failed", [])),
    ],
    answer="c",
)


def observe(lab: Lab):
    run = lab.run("christmas_season", logical_date=datetime(2025, 12, 10, tzinfo=UTC))
    return run.states("stollen_by_default")


last_christmas = Prediction(
    question="Today you repeat the run for 10 December 2025. What becomes of `stollen_by_default`?",
    observe=observe,
    choices=[
        Choice("It runs.", "The run's date is within the bounds, but only the other branch looks at it.", ["success"]),
        Choice("It is `upstream_failed`.", "The branch does not fail. It has a date to test.", ["upstream_failed"]),
        Choice("It is skipped.", "By default the branch tests the time at which it is executed.", ["skipped"]),
    ],
    answer="c",
)


def observe(lab: Lab):
    from airflow.providers.standard.operators.python import BranchExternalPythonOperator

    def make():
        BranchExternalPythonOperator(
            task_id="choose", python=sys.executable, python_callable=ran, follow_task_ids_if_true="more_bread"
        )

    error = lab.error_of(make)
    return "refused" if error and "follow_task_ids_if_true" in str(error) else error


follow_ids = Prediction(
    question="What does `BranchExternalPythonOperator` do with `follow_task_ids_if_true`?",
    observe=observe,
    choices=[
        Choice("It refuses it, at parse time.", "Its function returns the id, so it has no such argument.", "refused"),
        Choice("It accepts it, as every branch operator does.", "That is often written, and wrong.", None),
    ],
    answer="a",
)


def observe(lab: Lab):
    runs = {hour: lab.run("which_shift", logical_date=datetime(2026, 3, 2, hour, tzinfo=UTC)) for hour in (2, 23)}
    return [hour for hour, run in runs.items() if ran(run, "call_night_shift")]


two_in_the_morning = Prediction(
    question="There are runs for 02:00 and for 23:00. Which of them call the night shift?",
    observe=observe,
    choices=[
        Choice("Both.", "That is what was meant. But the window starts at 22:00 on the run's own date.", [2, 23]),
        Choice("Only the one for 23:00.", "02:00 is before 22:00 on the same date, so it is outside.", [23]),
        Choice("Neither.", "The operator does notice that 06:00 must mean the next morning.", []),
    ],
    answer="b",
)


# Recall

repeated_run = Recall(
    question="On Monday you repeat Saturday's run. Which day does a `BranchDayOfWeekOperator` see by default?",
    choices=[
        Choice("Monday.", "It reads the clock, unless `use_task_logical_date` is set."),
        Choice("Saturday.", "Only with `use_task_logical_date=True`."),
    ],
    answer="a",
)

latest_by_hand = Recall(
    question="You start a run by hand, for a date last year. What does its `LatestOnlyOperator` do?",
    choices=[
        Choice("It skips its children.", "It would in a run for that date that was not started by hand."),
        Choice("It fails.", "An old date is no error."),
        Choice("It lets its children run.", "Runs that are started by hand always pass."),
    ],
    answer="c",
)

which_operator = Recall(
    question="A branch runs every five minutes and needs a library that clashes with Airflow's. Which fits best?",
    choices=[
        Choice("`@task.branch_virtualenv`", "It works, but by default it builds the environment in every run."),
        Choice("`@task.branch_external_python`", "The environment is built once, beforehand."),
        Choice("`@task.branch`, with the import inside.", "That still runs in Airflow's own environment."),
    ],
    answer="b",
)
