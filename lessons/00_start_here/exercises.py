from contextlib import redirect_stdout
from io import StringIO

from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-14"  # not among the course's files, so that no answer can know what it holds


# Exercise 1: repair


def solution():
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02", "shop": "harbour"})
    def sales_count():
        @task
        def count_rows(params: dict) -> int:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            lines = (folder / f"{params['shop']}.csv").read_text().splitlines()
            return len(lines) - 1

        count_rows()

    counter = sales_count()


def check(lab: Lab):
    for file in made_up_sales(DAY, ["abbey", "bridge"]):
        lab.given(f"a file from {file.shop} with {file.rows} sales", sales=[file])
        got = lab.run("sales_count", {"day": DAY, "shop": file.shop}).instance("count_rows").return_value
        lab.suspect(got == file.rows + 1, "header_counted", "That is one too many: the first line is not a sale.")
        lab.suspect(got == file.rows + 2, "wrong_way", "That is two too many. Take the header off, do not add it.")
        lab.suspect(got == 10, "hard_coded", "10 is right for harbour on Monday, but the check brings its own files.")
        lab.expect("what `count_rows` returned", got, file.rows)


count_sales = Exercise(
    title="One sale too many",
    brief="The harbour shop made 10 sales on Monday, and this DAG counts 11. Repair `count_rows`.",
    solution=solution,
    starter=edit({"len(lines) - 1": "len(lines)"}),
    check=check,
    hints=["Look at the file near the top of this lesson. Is every line a sale?", "Subtract the header line."],
    why="The first line holds the names of the columns. A task's body is ordinary Python, and is mended as such.",
    also_right=[edit({"len(lines) - 1": "sum(1 for line in lines if line[0].isdigit())"})],
    wrong={"hard_coded": edit({"len(lines) - 1": "10"}), "wrong_way": edit({"- 1": "+ 1"})},
)


# Exercise 2: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"baked": 40, "sold": 34})
    def leftovers():
        @task
        def count_left(params: dict) -> int:
            return params["baked"] - params["sold"]

        @task
        def write_note(left: int) -> str:
            return f"{left} loaves left"

        write_note(count_left())

    evening = leftovers()


def check(lab: Lab):
    for baked, sold in ((55, 42), (30, 30)):
        lab.given(f"{baked} loaves baked and {sold} sold")
        run = lab.run("leftovers", {"baked": baked, "sold": sold})
        lab.suspect(
            "count_left" not in run.graph.upstream("write_note"),
            "not_joined",
            "No arrow leads from `count_left` to `write_note`. Pass the result of the one to the other.",
        )
        note = run.instance("write_note").return_value
        lab.suspect(note is None and run.state == "success", "not_returned", "`write_note` must return its note.")
        lab.suspect(
            str(note).count("loaves") > 1,
            "twice",
            "The words are added twice. Add them in the task alone, and pass it the bare result of `count_left()`.",
        )
        lab.expect("what `write_note` returned", note, f"{baked - sold} loaves left")


def starter():
    from airflow.sdk import dag, task

    @dag(params={"baked": 40, "sold": 34})
    def leftovers():
        @task
        def count_left(params: dict) -> int:
            return params["baked"] - params["sold"]

        @task
        def write_note(text: str) -> str:
            return text

        write_note(count_left() + " loaves left")

    evening = leftovers()


closing_note = Exercise(
    title="A placeholder is not a value",
    brief="""
        `write_note` should return a note such as `"6 loaves left"`, but the cell raises an error. Run it, read the
        error's last line, and repair the DAG. Keep both tasks.
    """,
    solution=solution,
    starter=starter,
    starter_raises=True,
    check=check,
    hints=[
        "The `+` runs at parse time. What is to its left then?",
        "Pass `count_left()` to `write_note` as it is, and build the text inside `write_note`.",
    ],
    why="""
        At parse time `count_left()` is an `XComArg`, and nothing can be added to that. The number exists only at
        run time, inside a task that receives it, so the text is built there. An f-string in the DAG happens to work
        too, because Airflow fills the placeholder in later, but only as text: you cannot calculate with it.
    """,
    also_right=[
        edit({'count_left() + " loaves left"': 'f"{count_left()} loaves left"'}, of=starter),
        edit(
            {
                "(left: int) -> str:": "(ti) -> str:\n    left = ti.xcom_pull('count_left')",
                "write_note(count_left())": "count_left() >> write_note()",
            }
        ),
    ],
    wrong={
        "not_joined": edit({"write_note(count_left())": "count_left()\nwrite_note(6)"}),
        "not_returned": edit({'return f"{left} loaves left"': 'print(f"{left} loaves left")'}),
    },
)


# Exercise 3: repair


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def market_items():
        @task
        def read_quantities(params: dict) -> list[int]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            rows = csv.DictReader((folder / "market.csv").read_text().splitlines())
            return [int(row["quantity"]) for row in rows]

        @task
        def total(quantities: list[int]) -> int:
            return sum(quantities)

        total(read_quantities())

    items = market_items()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def market_items():
        def read_quantities() -> list[int]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", "2026-03-02")
            rows = csv.DictReader((folder / "market.csv").read_text().splitlines())
            return [int(row["quantity"]) for row in rows]

        @task
        def total(quantities: list[int]) -> int:
            return sum(quantities)

        total(read_quantities())

    items = market_items()


def check(lab: Lab):
    for day in (DAY, "2026-04-15"):
        [file] = made_up_sales(day, ["market"])
        lab.given(f"a run for {day}, when the market sold {file.sold()} items", files={file.path: file.text})
        lab.suspect(
            "params" in str(lab.parse_error),
            "params_at_parse_time",
            "There are no params at parse time, because there is no run yet. Airflow hands them only to a `@task`.",
        )
        run = lab.run("market_items", {"day": day})
        lab.suspect(
            run.values("total") == [made_up_sales("2026-03-02", ["market"])[0].sold()],
            "still_monday",
            'That is Monday\'s figure. Read the file in a task, and take the day from `params["day"]`.',
        )
        lab.expect("what `total` returned", run.instance("total").return_value, file.sold())


fresh_figures = Exercise(
    title="Monday's figures every day",
    brief="""
        Whichever `day` a run asks for, `total` returns Monday's figure: the file is read once, at parse time. Make
        each run read the market's file of its own `day`.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "Show the DAG with `items` in a new cell. Why does it have only one task?",
        'Put `@task` on `read_quantities`, give it the argument `params`, and use `params["day"]` in the path.',
    ],
    why="""
        Without `@task`, `read_quantities` is a plain function, called at parse time, when there is no run and so no
        day. As a task it runs in each run and gets that run's params. A real Airflow parses each file again and
        again, so reading data at parse time is slow as well as wrong.
    """,
    also_right=[
        edit(
            {
                "import Variable, dag, task": "import Variable, dag, get_current_context, task",
                "(params: dict)": "()",
                'params["day"]': 'get_current_context()["params"]["day"]',
            }
        )
    ],
    wrong={
        "params_at_parse_time": edit({"@task\ndef read_quantities": "def read_quantities"}),
        "still_monday": edit({"def read_quantities": "@task\ndef read_quantities"}, of=starter),
    },
)


# Exercise 4: write


def solution():
    from airflow.sdk import dag, task

    @dag(params={"cash": [450, 220], "card": [980, 310, 190]})
    def cash_up():
        @task
        def cash_total(params: dict) -> int:
            return sum(params["cash"])

        @task
        def card_total(params: dict) -> int:
            return sum(params["card"])

        @task
        def day_total(cash: int, card: int) -> int:
            return cash + card

        day_total(cash_total(), card_total())

    tills = cash_up()


def classic():
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import DAG

    with DAG("cash_up", params={"cash": [], "card": []}):
        cash = PythonOperator(task_id="cash_total", python_callable=lambda params: sum(params["cash"]))
        card = PythonOperator(task_id="card_total", python_callable=lambda params: sum(params["card"]))
        PythonOperator(task_id="day_total", python_callable=lambda a, b: a + b, op_args=[cash.output, card.output])


def starter():
    from airflow.sdk import dag, task

    @dag(params={"cash": [450, 220], "card": [980, 310, 190]})
    def cash_up():
        pass  # your tasks go here

    tills = cash_up()


def check(lab: Lab):
    for cash, card in (([280, 430, 190], [620]), ([], [480, 480])):
        lab.given(f"cash {cash} and card {card}")
        lab.suspect(
            "unsupported operand" in str(lab.parse_error),
            "added_placeholders",
            "Two placeholders cannot be added at parse time. Pass both to `day_total`, and add them there.",
        )
        run = lab.run("cash_up", {"cash": cash, "card": card})
        got = [run.instance(name).return_value for name in ("cash_total", "card_total", "day_total")]
        lab.suspect(got[:2] == [670, 1480], "defaults", "Those are the sums of the defaults. Read the run's `params`.")
        lab.expect("what the three tasks returned", got, [sum(cash), sum(card), sum(cash + card)])
        lab.suspect(True, "wrong_arrows", "The figures are right, but the arrows are not.")
        arrows = sorted(f"{edge.upstream} >> {edge.downstream}" for edge in run.graph.edges)
        lab.expect("the arrows", arrows, ["card_total >> day_total", "cash_total >> day_total"])


CALL = "day_total(cash_total(), card_total())"
two_tills = Exercise(
    title="Two tills",
    brief="""
        The params `cash` and `card` each hold a list of payments in cents. Write three tasks. `cash_total` and
        `card_total` each return the sum of one list, and neither waits for the other. `day_total` takes both
        results and returns their sum.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        'Start with one: `@task`, `def cash_total(params: dict) -> int:`, and a body that sums `params["cash"]`.',
        f"A task joins the DAG when you call it, and may take several results: `{CALL}`.",
    ],
    why="""
        Each result that is passed draws one arrow. No arrow joins `cash_total` and `card_total`, so Airflow is free
        to run them at the same time, and `day_total` waits for both.
    """,
    also_right=[classic],
    wrong={
        "added_placeholders": edit({CALL: "cash_total() + card_total()"}),
        "defaults": edit({'params["cash"]': "[450, 220]", 'params["card"]': "[980, 310, 190]"}),
        "wrong_arrows": edit({CALL: "cash, card = cash_total(), card_total()\ncash >> card\nday_total(cash, card)"}),
    },
)


# Predictions


def observe(lab: Lab):
    with redirect_stdout(StringIO()) as printed:
        lab.dag("two_times")
    return printed.getvalue().split()


placeholder = Prediction(
    question="The next cell builds a DAG and does not run it. Read it first. What will it print?",
    observe=observe,
    choices=[
        Choice(
            "`Counting`, then `int`.",
            "That is what plain Python would do. Under `@task`, a call does not run the function's body.",
            ["Counting", "int"],
        ),
        Choice("Nothing.", "The last line calls the `@dag` function, and its body does run, `print` and all.", []),
        Choice(
            "Only the name of a type, which is not `int`.",
            "The DAG's body runs and the task's does not, so `loaves` is a placeholder for a result to come.",
            ["PlainXComArg"],
        ),
    ],
    answer="c",
)

after_a_failure = Prediction(
    question="`report` needs the result of `add_up`. What happens to it?",
    observe=lambda lab: lab.run("one_shop", {"day": "2026-03-05", "shop": "market"}).instance("report").state,
    choices=[
        Choice("It runs with `None`, and fails too.", "By default a task starts only after a success.", "failed"),
        Choice(
            "It never starts, and the run ends.",
            "Airflow sees that it can never run, and marks it `upstream_failed`.",
            "upstream_failed",
        ),
        Choice("It waits until somebody mends the file.", "Airflow settles it at once, and the run ends.", "none"),
    ],
    answer="b",
)


# Recall

instances = Recall(
    question="A DAG of three tasks runs on Monday and again on Tuesday. How many task instances is that?",
    choices=[
        Choice("Two.", "That is the number of runs."),
        Choice("Three.", "That is the number of tasks. Each run has instances of its own."),
        Choice("Six.", "An instance is one task in one run, with its own state, log and XCom."),
    ],
    answer="c",
)

where_to_query = Recall(
    question="A DAG needs today's orders from a database. Where does the query belong?",
    choices=[
        Choice("In a `@task` function.", "It then runs once in each run, and sees that day's orders."),
        Choice("In the `@dag` function, outside any task.", "That runs at every parse, whether or not a run follows."),
        Choice("At the top of the file.", "The whole file is executed at every parse, so the query would be too."),
    ],
    answer="a",
)
