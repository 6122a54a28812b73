from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-14"  # not among the course's files, so that no answer can know what it holds


# Exercise 1: repair


def solution():
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def closing_times():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def last_sale(path: str) -> str:
            return Path(path).read_text().splitlines()[-1].split(",")[0]

        last_sale.expand(path=list_files())

    closing = closing_times()


def check(lab: Lab):
    for shops in (4, 2):
        files = made_up_sales(DAY, shops)
        lab.given(f"a day with {shops} files", sales=files)
        error = str(lab.parse_error)
        lab.suspect(
            "positional" in error, "positional", "`.expand()` needs a keyword: the parameter that gets each item."
        )
        lab.suspect("not iterable" in error, "for_loop", "A `for` loop runs at parse time, before there is a list.")
        run = lab.run("closing_times", {"day": DAY})
        mapped = run.graph.task("last_sale").mapped
        lab.suspect(not mapped, "not_mapped", "`last_sale` is called in the ordinary way, so it has one instance.")
        lab.suspect(
            len(run.of("last_sale")) == 1,
            "list_in_list",
            "`last_sale` expanded over a list of one item. `list_files()` is a list already, and needs no brackets.",
        )
        lab.expect("the number of instances of `last_sale`", len(run.of("last_sale")), shops)
        lab.expect("what `last_sale` returned", run.values("last_sale"), [file.sales[-1][0] for file in files])


MAPPING = "last_sale.expand(path=list_files())"
one_per_file = Exercise(
    title="One instance for each file",
    brief="""
        This DAG should find the time of each shop's last sale. It fails, because `last_sale` is handed the whole
        list of files. Change one line so that `last_sale` has an instance for each file.

        Run your cell, then the check below it. To see the failure first, run `closing.test()` in a new cell.
    """,
    solution=solution,
    starter=edit({MAPPING: "last_sale(path=list_files())"}),
    check=check,
    hints=[
        "Both tasks are fine. Look at the line that joins them.",
        "`some_task(x=items)` runs once, with the list. `some_task.expand(x=items)` runs once for each item.",
    ],
    why="""
        A plain call passes the result of `list_files` as it is: one list, to one instance. `.expand()` passes each
        item to an instance of its own, as the parameter that the keyword names.
    """,
    also_right=[
        edit(
            {
                "@task\ndef last_sale": "def last_sale",
                MAPPING: """
                    from airflow.providers.standard.operators.python import PythonOperator
                    arguments = list_files().map(lambda path: [path])
                    PythonOperator.partial(task_id="last_sale", python_callable=last_sale).expand(op_args=arguments)
                """,
            }
        )
    ],
    wrong={
        "positional": edit({MAPPING: "last_sale.expand(list_files())"}),
        "for_loop": edit({MAPPING: "for path in list_files():\n    last_sale(path)"}),
        "list_in_list": edit({MAPPING: "last_sale.expand(path=[list_files()])"}),
        "not_mapped": edit({MAPPING: "last_sale(list_files())", "Path(path).read": "Path(path[0]).read"}),
    },
)


# Exercise 2: repair


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def croissant_count():
        @task
        def list_shops(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(path.stem for path in folder.glob("*.csv"))

        @task
        def croissants(shop: str, params: dict | None = None) -> int:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            rows = csv.DictReader((folder / f"{shop}.csv").read_text().splitlines())
            return sum(int(row["quantity"]) for row in rows if row["item"] == "croissant")

        croissants.expand(shop=list_shops())

    pastry = croissant_count()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def croissant_count():
        @task
        def croissants(shop: str, params: dict | None = None) -> int:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            rows = csv.DictReader((folder / f"{shop}.csv").read_text().splitlines())
            return sum(int(row["quantity"]) for row in rows if row["item"] == "croissant")

        for shop in ["harbour", "market", "station"]:
            croissants(shop)

    pastry = croissant_count()


def check(lab: Lab):
    for shops in (["abbey", "harbour", "market", "station"], ["canal", "jetty"]):
        files = made_up_sales(DAY, shops)
        lab.given(f"a day with files from {', '.join(shops)}", sales=files)
        run = lab.run("croissant_count", {"day": DAY})
        task, instances = run.graph.task("croissants"), run.of("croissants")
        lab.suspect(not task.mapped, "not_mapped", "`croissants` is not mapped, so its shops are fixed at parse time.")
        lab.suspect(
            not task.expands_over,
            "fixed_list",
            "`croissants` expands over a list made at parse time. Only a task can see the files of the run's day.",
        )
        lab.suspect(
            any(".csv.csv" in str(each.error) for each in instances),
            "paths_for_shops",
            "`croissants` takes a shop's name, and got a file's. `path.stem` is the name without folder and ending.",
        )
        lab.expect("the number of instances of `croissants`", len(instances), len(shops))
        counts = sorted(file.sold("croissant") for file in files)
        lab.expect("what `croissants` returned, smallest first", sorted(run.values("croissants")), counts)


no_shop_left_out = Exercise(
    title="No shop left out",
    brief="""
        This DAG counts croissants in three shops, whichever shops traded. Add a task that returns the names of the
        shops that sent a file on the run's `day`, and give `croissants` one instance for each of them.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "The new task is much like `list_files` above. It needs `params` to know the day.",
        '`Path("data/sales/2026-03-02/market.csv").stem` is `"market"`.',
        "Replace the loop with `croissants.expand(shop=...)`, and put the call of your new task in place of the dots.",
    ],
    why="""
        Which shops traded depends on the run's day, so the list has to be made by a task. `.expand()` over a list
        that is written in the DAG is as fixed as the loop was.
    """,
    also_right=[edit({"sorted(path.stem": "sorted((path.stem", '"*.csv"))': '"*.csv")), reverse=True)'})],
    wrong={
        "fixed_list": edit({"shop=list_shops()": 'shop=["harbour", "market", "station"]'}),
        "paths_for_shops": edit({"path.stem": "path.name"}),
    },
)


# Exercise 3: complete


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def shop_of_the_day():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def add_up(path: str) -> dict:
            rows = csv.DictReader(Path(path).read_text().splitlines())
            cents = sum(int(row["quantity"]) * int(row["unit_cents"]) for row in rows)
            return {"shop": Path(path).stem, "cents": cents}

        takings = add_up.expand(path=list_files())

        @task
        def pick_best(results: Sequence[dict]) -> str:
            return max(results, key=lambda result: result["cents"])["shop"]

        pick_best(takings)

    award = shop_of_the_day()


def check(lab: Lab):
    for shops in (["bridge", "canal", "hilltop", "jetty"], ["foundry"]):
        files = made_up_sales(DAY, shops)
        best = max(files, key=lambda file: file.cents)
        lab.given("takings of " + ", ".join(f"{file.shop} {file.cents}" for file in files), sales=files)
        graph = lab.graph("shop_of_the_day")
        if "pick_best" not in [task.task_id for task in graph.tasks]:
            lab.fail("not_called", "The DAG has no task `pick_best`. A `@task` function joins a DAG when it is called.")
        run = lab.run("shop_of_the_day", {"day": DAY})
        got = run.values("pick_best")
        lab.suspect(
            graph.task("pick_best").mapped,
            "mapped_reducer",
            "`pick_best` is mapped, so each of its instances sees one shop. To compare them it must run once.",
        )
        lab.suspect(
            got in ([best.cents], [{"shop": best.shop, "cents": best.cents}]),
            "not_the_name",
            "You found the right shop. Return its name alone.",
        )
        lab.expect("what `pick_best` returned, one value for each instance", got, [best.shop])


REDUCER = """
    @task
    def pick_best(results: Sequence[dict]) -> str:
        return max(results, key=lambda result: result["cents"])["shop"]

    pick_best(takings)
"""
best_shop = Exercise(
    title="Shop of the day",
    brief="""
        Each instance of `add_up` returns a dict such as `{"shop": "market", "cents": 5230}`. Add a task `pick_best`
        that runs once and returns the name of the shop that took the most.
    """,
    solution=solution,
    starter=edit({REDUCER: "# Define pick_best here, and call it.", "from collections.abc import Sequence": ""}),
    check=check,
    hints=[
        "`pick_best` is a reducer, like `report` above. Its argument is a sequence of dicts, one for each shop.",
        'Call it as `pick_best(takings)`. Inside, `max(results, key=lambda result: result["cents"])` is the best dict.',
    ],
    why="""
        `takings` stands for the results of all instances of `add_up`, and a plain call hands them to one instance of
        `pick_best`. Each result carries its shop's name, so the reducer need not know which index read which file.
    """,
    also_right=[
        edit({'max(results, key=lambda result: result["cents"])': 'sorted(results, key=lambda r: -r["cents"])[0]'})
    ],
    wrong={
        "mapped_reducer": edit({"pick_best(takings)": "pick_best.expand(results=takings)"}),
        "not_called": edit({"pick_best(takings)": ""}),
        "not_the_name": edit({')["shop"]': ")"}),
    },
)


# Exercise 4: repair


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-08"})
    def busiest_till():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def items_sold(path: str) -> int:
            rows = csv.DictReader(Path(path).read_text().splitlines())
            return sum(int(row["quantity"]) for row in rows)

        @task(trigger_rule="none_failed")
        def report(counts: Sequence[int]) -> int:
            return max(counts, default=0)

        report(items_sold.expand(path=list_files()))

    tills = busiest_till()


def check(lab: Lab):
    lab.given("a day with no files", sales=[])
    run = lab.run("busiest_till", {"day": DAY})
    report = run.instance("report")
    lab.suspect(
        run.graph.task("items_sold").trigger_rule != "all_success" and report.state == "skipped",
        "rule_on_the_map",
        "`items_sold` has nothing to run on, whatever its rule. The rule belongs on the task that should still run.",
    )
    lab.suspect(
        report.state == "skipped",
        "still_skipped",
        f"`report` was skipped: its rule, `{run.graph.task('report').trigger_rule}`, does not run it after a skip.",
    )
    lab.suspect(
        "empty" in str(report.error),
        "max_of_nothing",
        "`report` runs now, which is half of it. But it gets an empty sequence, and that has no maximum.",
    )
    lab.expect("the state of `report`, and its result", (report.state, report.return_value), ("success", 0))

    files = made_up_sales(DAY, 3)
    lab.given("a day with 3 files", sales=files)
    run = lab.run("busiest_till", {"day": DAY})
    lab.expect("what `report` returned", run.values("report"), [max(file.sold() for file in files)])

    lab.given("a day with 2 files, one of them corrupt", sales=made_up_sales(DAY, 2, corrupt=[1]))
    run = lab.run("busiest_till", {"day": DAY})
    lab.suspect(
        run.states("report") == ["success"],
        "hides_failure",
        "`report` gave a figure although a file was unreadable. It should run after a skip, but not after a failure.",
    )
    lab.expect("the state of the run", run.state, "failed")


RULE = '@task(trigger_rule="none_failed")'
sunday_report = Exercise(
    title="A report on Sunday too",
    brief="""
        `report` returns the most items that any one shop sold. Make it return 0 on a day with no files. On a day
        with a corrupt file the run must still fail: no figure is better than a wrong one.
    """,
    solution=solution,
    starter=edit({RULE: "@task", ", default=0": ""}),
    check=check,
    hints=[
        "There are two faults. The first is that `report` does not run on Sunday, and the second shows once it does.",
        'Give `report` the rule `trigger_rule="none_failed"`.',
        "`max([])` raises an error. `max([], default=0)` does not.",
    ],
    why="""
        `none_failed` runs `report` when `items_sold` succeeded or was skipped, and holds it back when an instance
        failed. After a skip the sequence is empty, so `max` needs a default. The rule `all_done` would also mend
        Sunday, but on the corrupt day it would report from the other files and turn the run green.
    """,
    also_right=[edit({"max(counts, default=0)": "max(counts) if len(counts) else 0"})],
    wrong={
        "rule_on_the_map": edit({RULE: "@task", "@task\ndef items_sold": f"{RULE}\ndef items_sold"}),
        "still_skipped": edit({"none_failed": "none_failed_min_one_success"}),
        "max_of_nothing": edit({", default=0": ""}),
        "hides_failure": edit({"none_failed": "all_done"}),
    },
)


# Exercise 5: write


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def chase_shops():
        @task
        def list_shops() -> list[str]:
            path = Path(Variable.get("data_dir", default="data"), "shops.csv")
            return [row["shop"] for row in csv.DictReader(path.read_text().splitlines())]

        @task
        def look_for_file(shop: str, params: dict | None = None) -> dict:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            path = folder / f"{shop}.csv"
            return {"shop": shop, "sent": path.exists()}

        @task
        def missing(results: Sequence[dict]) -> list[str]:
            return sorted(result["shop"] for result in results if not result["sent"])

        missing(look_for_file.expand(shop=list_shops()))

    chase = chase_shops()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def chase_shops():
        pass  # your tasks go here

    chase = chase_shops()


def check(lab: Lab):
    for shops, sent in ((["jetty", "abbey", "canal", "bridge"], ["abbey", "canal"]), (["foundry"], ["foundry"])):
        register = "shop,region,opened\n" + "".join(f"{shop},north,2025-01-06\n" for shop in shops)
        lab.given(
            f"`shops.csv` lists {', '.join(shops)}; there are files from {', '.join(sent)}",
            sales=made_up_sales(DAY, sent),
            files={"data/shops.csv": register},
        )
        run = lab.run("chase_shops", {"day": DAY})
        task, instances = run.graph.task("look_for_file"), len(run.of("look_for_file"))
        if task.mapped and not task.expands_over:
            lab.fail("fixed_list", "`look_for_file` expands over a list made at parse time. Read the shops in a task.")
        lab.suspect(
            task.mapped and instances == len(sent) != len(shops),
            "mapped_over_files",
            "You mapped over the files that arrived. A shop that sent none is not among them: start from `shops.csv`.",
        )
        lab.suspect(instances == len(shops) + 1, "header", "There is one instance too many. Is the header a shop?")
        lab.expect("the number of instances of `look_for_file`", instances, len(shops))
        lab.expect("what `missing` returned", run.instance("missing").return_value, sorted(set(shops) - set(sent)))


NAMES = '[row["shop"] for row in csv.DictReader(path.read_text().splitlines())]'
missing_files = Exercise(
    title="Who has not sent a file?",
    brief="""
        The column `shop` of `data/shops.csv` lists every shop, and new shops open. Write the DAG `chase_shops`:

        - a task reads the shops from that file;
        - `look_for_file` has one instance for each shop, which looks for that shop's file of the run's `day`;
        - `missing` runs once, and returns a sorted list of the shops that sent none.

        For Monday that is `["old_town", "riverside", "university"]`.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "It has the shape of `daily_sales`: list, map, reduce. Get the first task to work before you add the next.",
        "`missing` needs two things from each instance: which shop, and whether its file exists. Return a dict.",
        "The last line of the DAG is `missing(look_for_file.expand(shop=list_shops()))`.",
    ],
    why="""
        The map is over the shops, not the files, because the question is about files that are not there. A task
        reads `shops.csv`, so a new shop is picked up by the next run with no change to the DAG.
    """,
    also_right=[
        edit(
            {
                '{"shop": shop, "sent": path.exists()}': "[] if path.exists() else [shop]",
                "None) -> dict": "None) -> list",
                'result["shop"] for result in results if not result["sent"]': "name for one in results for name in one",
            }
        )
    ],
    wrong={
        "fixed_list": edit({"shop=list_shops()": 'shop=["harbour", "market", "old_town"]'}),
        "mapped_over_files": edit({NAMES: '[file.stem for file in path.parent.glob("sales/*/*.csv")]'}),
        "header": edit({NAMES: '[line.split(",")[0] for line in path.read_text().splitlines()]'}),
    },
)


# Predictions


def observe(lab: Lab):
    run = lab.run("three_shops", {"day": "2026-03-03"})
    return len(run.instances), run.state


five_files = Prediction(
    question="On Tuesday five shops sent a file. What does this DAG do with Tuesday?",
    observe=observe,
    choices=[
        Choice("It counts five files.", "The loop ran at parse time, over names that we typed.", (5, "success")),
        Choice("It counts three, and succeeds.", "It has three tasks, and each finds its file.", (3, "success")),
        Choice("It counts three, and fails.", "No task looks at the other files, so none can object.", (3, "failed")),
    ],
    answer="b",
)

how_many_reports = Prediction(
    question="On Monday `add_up` has three instances. How many does `report` have?",
    observe=lambda lab: len(lab.run("daily_sales", {"day": "2026-03-02"}).of("report")),
    choices=[
        Choice("One.", "Only `.expand()` makes more instances. A plain call gets all three results at once.", 1),
        Choice("Three, one for each result.", "Being mapped is not passed on. That takes another `.expand()`.", 3),
        Choice("Four: one for each, and a total.", "Airflow adds no total of its own. That is your task's job.", 4),
    ],
    answer="a",
)


def observe(lab: Lab):
    run = lab.run("daily_sales", {"day": "2026-03-08"})
    return run.instance("report").state, run.state


quiet_day = Prediction(
    question="What becomes of `report`, and of the run?",
    observe=observe,
    choices=[
        Choice(
            '`report` returns "0 shops took 0.00", and the run succeeds.',
            "A Python loop would carry on like that. But `report` waits for `add_up` to succeed, and it never does.",
            ("success", "success"),
        ),
        Choice(
            "`report` does not run, and the run fails.",
            "An empty list is no error to Airflow, so nothing fails.",
            ("upstream_failed", "failed"),
        ),
        Choice(
            "`report` does not run, and the run succeeds.",
            "`add_up` is skipped, the skip passes on to `report`, and skipped tasks do not fail a run.",
            ("skipped", "success"),
        ),
    ],
    answer="c",
)


# Recall

when_counted = Recall(
    question="In `add_up.expand(path=list_files())`, when does Airflow learn how many instances `add_up` has?",
    choices=[
        Choice("When the DAG is parsed.", "At parse time `list_files()` is only a placeholder."),
        Choice("When the run starts.", "The list does not exist yet: `list_files` has still to run."),
        Choice("When `list_files` has finished.", "The length of its result is the number, anew in each run."),
    ],
    answer="c",
)

index_of_reducer = Recall(
    question="A reducer follows five mapped instances. What is its map index?",
    choices=[
        Choice("-1", "It is not mapped, and -1 says so."),
        Choice("0", "0 is the first instance of a mapped task, even if it is the only one."),
        Choice("5", "Indexes count within one task, not across the run."),
    ],
    answer="a",
)

loop_or_expand = Recall(
    question="Which of these needs `.expand()`, because a `for` loop in the DAG cannot do it?",
    choices=[
        Choice(
            "A task for each of the three regions.", "The regions are known when you write the DAG. A loop will do."
        ),
        Choice("A task for each order that a query finds.", "The query runs in a task, long after any loop has ended."),
        Choice("A task for each day of the week.", "There are always seven, so a loop will do."),
    ],
    answer="b",
)
