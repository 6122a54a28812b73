from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-21"  # not among the course's files, so that no answer can know what it holds


def named(lab: Lab, run, name: str) -> str:
    """The full id of a task, whatever the learner called its group."""
    for task in run.graph.tasks:
        if task.task_id.rpartition(".")[2] == name:
            return task.task_id
    lab.fail("no_task", f"The DAG has no task `{name}`. Define it under that name, and call it.")


# Exercise 1: repair


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task, task_group

    @dag(params={"day": "2026-03-05"})
    def restock_bags():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def count_items(path: str) -> int:
            rows = csv.DictReader(Path(path).read_text().splitlines())
            return sum(int(row["quantity"]) for row in rows)

        @task
        def order_bags(items: int) -> str:
            return f"{items} bags"

        @task_group
        def per_file(path: str):
            order_bags(count_items(path))

        per_file.expand(path=list_files())

    bags = restock_bags()


def check(lab: Lab):
    files = made_up_sales(DAY, 3, corrupt=[1])
    lab.given("a day with 3 files, the second of them corrupt", sales=files)
    lab.suspect(
        "expanded task group" in str(lab.parse_error),
        "expand_inside",
        "The body of the group describes one lane, so it uses ordinary calls. Only the group is expanded.",
    )
    run = lab.run("restock_bags", {"day": DAY})
    count, order = named(lab, run, "count_items"), named(lab, run, "order_bags")
    lab.suspect(
        run.graph.task(order).mapped,
        "still_a_chain",
        "`order_bags` has an `.expand()` of its own, so it waits for every file, in a group or not.",
    )
    lab.suspect(len(run.of(count)) == 1, "group_not_mapped", "There is one lane only. Call the group with `.expand()`.")
    lab.expect("the states of `order_bags`", run.states(order), ["success", "upstream_failed", "success"])
    lab.expect("what it returned", run.values(order), [f"{file.sold()} bags" for file in files if not file.corrupt])


LANES = """
    @task_group
    def per_file(path: str):
        order_bags(count_items(path))

    per_file.expand(path=list_files())
"""
own_lane = Exercise(
    title="A lane for each shop",
    brief="""
        Each shop gets a paper bag for each item that it sold. On Thursday one corrupt file leaves every shop without
        bags. Keep the three tasks, and join them so that `order_bags` runs for each file that could be read.
    """,
    solution=solution,
    starter=edit({LANES: "order_bags.expand(items=count_items.expand(path=list_files()))"}),
    check=check,
    hints=[
        "Write a function under `@task_group` that takes one path, and does both steps for it.",
        "Its body is `order_bags(count_items(path))`. Then expand the group over `list_files()`.",
    ],
    why="""
        In the chain, `order_bags` cannot expand until every `count_items` has succeeded. In a mapped group both tasks
        get their instances from `list_files`, and each `order_bags` depends only on the `count_items` of its own lane.
    """,
    also_right=[edit({"def per_file": "def one_shop", "per_file.expand": "one_shop.expand"})],
    wrong={
        "expand_inside": edit({"order_bags(count_items(path))": "order_bags.expand(items=count_items(path))"}),
        "group_not_mapped": edit({"per_file.expand(": "per_file("}),
        "still_a_chain": edit(
            {
                "order_bags(count_items(path))": "order_bags.expand(items=count_items.expand(path=path))",
                "per_file.expand(": "per_file(",
            }
        ),
    },
)


# Exercise 2: repair


def solution():
    from collections.abc import Sequence

    from airflow.sdk import dag, task, task_group
    from airflow.sdk.exceptions import AirflowSkipException

    @dag(params={"takings": [7630, 9480, 12020]})
    def staff_bonus():
        @task
        def list_takings(params: dict) -> list[int]:
            return params["takings"]

        @task
        def over_target(cents: int) -> int:
            if cents <= 9000:
                raise AirflowSkipException("no bonus today")
            return cents - 9000

        @task
        def bonus(surplus: int) -> int:
            return surplus // 10

        @task_group
        def per_shop(cents: int):
            return bonus(over_target(cents))

        @task(trigger_rule="none_failed")
        def payroll(bonuses: Sequence[int]) -> int:
            return sum(bonuses)

        payroll(per_shop.expand(cents=list_takings()))

    bonuses = staff_bonus()


def check(lab: Lab):
    for takings in ([9500, 4000, 11000], [8000]):
        lab.given(f"the takings {takings}")
        run = lab.run("staff_bonus", {"takings": takings})
        payroll, surplus = run.instance("payroll"), [cents - 9000 for cents in takings if cents > 9000]
        sources = [task_id.rpartition(".")[2] for task_id in run.graph.upstream("payroll")]
        lab.suspect(not sources, "no_return", "`payroll` is given the group, not a result. What does the group return?")
        lab.suspect(
            payroll.state == "skipped", "skipped_reducer", "A skipped lane skipped `payroll`. Look at its trigger rule."
        )
        lab.suspect(
            sources == ["over_target"], "wrong_step", "The group returns the surplus. `payroll` needs the bonus."
        )
        lab.expect("what `payroll` returned", run.values("payroll"), [sum(each // 10 for each in surplus)])

    lab.given("takings of which one is not a number")
    run = lab.run("staff_bonus", {"takings": [9500, "#ERR"]})
    lab.suspect(run.values("payroll"), "hides_failure", "`payroll` paid out although a lane had failed.")
    lab.expect("the state of the run", run.state, "failed")


BODY = "return bonus(over_target(cents))"
RULE = '@task(trigger_rule="none_failed")'
lane_results = Exercise(
    title="Pay the bonuses",
    brief="""
        A shop's staff get a tenth of what it took above 90.00, and a shop below that is skipped. `payroll` should
        return the sum of the bonuses, which may be 0. It must not run if a lane fails. There are two faults.
    """,
    solution=solution,
    starter=edit({BODY: "bonus(over_target(cents))", RULE: "@task"}),
    check=check,
    hints=[
        "Run `bonuses.test()` in a new cell. Which task is upstream of `payroll` in the picture?",
        "The group must `return` the result that `payroll` needs. Then think of the lanes that are skipped.",
    ],
    why="""
        With `return`, the expanded group stands for the results of `bonus` in all lanes. `payroll` is then downstream
        of every lane, skipped ones too, so it needs `none_failed`. `all_done` would also pay out after a failure.
    """,
    wrong={
        "no_return": edit({BODY: "bonus(over_target(cents))"}),
        "skipped_reducer": edit({RULE: "@task"}),
        "wrong_step": edit({BODY: "surplus = over_target(cents)\nbonus(surplus)\nreturn surplus"}),
        "hides_failure": edit({"none_failed": "all_done"}),
    },
)


# Exercise 3: repair


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"regions": ["north", "south"]})
    def hygiene_visits():
        @task
        def list_regions(params: dict) -> list[str]:
            return params["regions"]

        @task
        def shops_in(region: str) -> list[str]:
            path = Path(Variable.get("data_dir", default="data"), "shops.csv")
            rows = csv.DictReader(path.read_text().splitlines())
            return [row["shop"] for row in rows if row["region"] == region]

        @task
        def visit(shop: str) -> str:
            return f"visit {shop}"

        @task
        def flatten(lists: Sequence[list[str]]) -> list[str]:
            return [shop for shops in lists for shop in shops]

        visit.expand(shop=flatten(shops_in.expand(region=list_regions())))

    visits = hygiene_visits()


def check(lab: Lab):
    shops = {"abbey": "east", "bridge": "west", "canal": "east", "jetty": "coast", "foundry": "east"}
    register = "shop,region,opened\n" + "".join(f"{shop},{region},2025-01-06\n" for shop, region in shops.items())
    for regions in (["east", "west"], ["moor", "coast"]):
        lab.given(f"the regions {regions}, and the shops {shops}", files={"data/shops.csv": register})
        lab.suspect("not yet supported" in str(lab.parse_error), "nested", "There is still a map inside a lane.")
        run = lab.run("hygiene_visits", {"regions": regions})
        visits = run.values(named(lab, run, "visit"))
        lab.suspect(
            any("[" in str(each) for each in visits),
            "not_flat",
            "An instance of `visit` got a whole region's list. Join the lists into one before you map again.",
        )
        lab.expect("what `visit` returned", sorted(visits), sorted(f"visit {s}" for s in shops if shops[s] in regions))
        lab.expect("the number of instances of `shops_in`", len(run.of(named(lab, run, "shops_in"))), len(regions))


FLAT = """
    @task
    def flatten(lists: Sequence[list[str]]) -> list[str]:
        return [shop for shops in lists for shop in shops]

    visit.expand(shop=flatten(shops_in.expand(region=list_regions())))
"""
NESTED = """
    @task_group
    def per_region(region: str):
        visit.expand(shop=shops_in(region))

    per_region.expand(region=list_regions())
"""
nested = edit({FLAT: NESTED, "dag, task": "dag, task, task_group"})
shops_of_regions = Exercise(
    title="Every shop of every region",
    brief="""
        The hygiene inspector visits each shop of the regions in `params["regions"]`. This DAG does not parse. Repair
        it so that `shops_in` has an instance for each region, and `visit` has one for each of their shops.
    """,
    solution=solution,
    starter=nested,
    starter_raises=True,
    check=check,
    hints=[
        "You need no group. Map `shops_in` over the regions: its results are a list of lists.",
        "Add a reducer that returns one list of shops, and expand `visit` over that.",
    ],
    why="""
        An instance has one map index, so two levels must become one. The reducer turns a list for each region into
        one list of shops. A region with no shops adds nothing to it, and needs no special care.
    """,
    also_right=[edit({"[shop for shops in lists for shop in shops]": "sorted(sum(lists, []))"})],
    wrong={
        "nested": edit({"visit.expand(shop=": "visit.partial().expand(shop="}, of=nested),
        "not_flat": edit({"flatten(shops_in.expand(region=list_regions()))": "shops_in.expand(region=list_regions())"}),
    },
)


# Exercise 4: complete


def solution():
    from airflow.sdk import dag, task, task_group

    @dag(params={"wanted": 25, "good_loaves": [10, 7, 12, 9, 11]})
    def fill_the_order():
        @task
        def bake_batch(params: dict, *, loop) -> int:
            good = params["good_loaves"][loop.index - 1]
            return (loop.previous or 0) + good

        @task_group
        def baking():
            bake_batch()

        def enough(params: dict, *, loop) -> bool:
            return loop.result >= params["wanted"]

        baking.loop(max_iterations=5, until=enough)

    order = fill_the_order()


def check(lab: Lab):
    cases = [(14, [8, 6, 9, 4, 7], [8, 14], "success"), (40, [3, 5, 2, 6, 4], [3, 8, 10, 16, 20], "failed")]
    for wanted, good, totals, state in cases:
        lab.given(f"an order of {wanted}, and batches with {good} good loaves")
        run = lab.run("fill_the_order", {"wanted": wanted, "good_loaves": good})
        got = run.values(named(lab, run, "bake_batch"))
        lab.suspect(got[:1] == good[1:2], "from_zero", "The first batch was left out. `loop.index` starts at 1.")
        lab.suspect(got[:2] == good[:2], "no_total", "Each pass returns its own batch alone. Add `loop.previous`.")
        lab.suspect(
            len(got) == len(totals) + 1, "one_too_many", "The order was exactly filled, and you baked once more."
        )
        lab.suspect(
            len(got) > len(totals),
            "never_stops",
            "The loop went on after the order was filled. Give it an `until` that reads the run's `wanted`.",
        )
        lab.expect("what `bake_batch` returned in each pass", got, totals)
        lab.expect("the state of the run", run.state, state)


UNTIL = """
    def enough(params: dict, *, loop) -> bool:
        return loop.result >= params["wanted"]

    baking.loop(max_iterations=5, until=enough)
"""
TOTAL = "return (loop.previous or 0) + good"
enough_batches = Exercise(
    title="Bake until there is enough",
    brief="""
        Some loaves of each batch burn. `good_loaves` says how many come out well from the first batch, the second,
        and so on. Make `bake_batch` return the number of good loaves *so far*, and stop as soon as that reaches
        `wanted`. If five batches are not enough, the run must fail.
    """,
    solution=solution,
    starter=edit({UNTIL: "baking.loop(max_iterations=5)", TOTAL: "return good", "loop.index - 1": "loop.index"}),
    check=check,
    hints=[
        "Mend `bake_batch` first. What are `loop.index` and `loop.previous` in the first pass?",
        "An `until` function can take `params` as a task can: `def enough(params: dict, *, loop) -> bool`.",
    ],
    why="""
        Passes share nothing but `loop.previous`, so each returns the running total. `until` reads that total as
        `loop.result`. The failure needs no code: the gate fails when the last pass leaves the condition false.
    """,
    also_right=[edit({TOTAL: "return good if loop.index == 1 else loop.previous + good"})],
    wrong={
        "from_zero": edit({"loop.index - 1": "loop.index"}),
        "no_total": edit({TOTAL: "return good"}),
        "one_too_many": edit({">=": ">"}),
        "never_stops": edit({", until=enough": ""}),
    },
)


# Exercise 5: write


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, task, task_group

    @dag(params={"day": "2026-03-02"})
    def chalkboards():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def tally(path: str) -> dict[str, int]:
            sold: dict[str, int] = {}
            for row in csv.DictReader(Path(path).read_text().splitlines()):
                sold[row["item"]] = sold.get(row["item"], 0) + int(row["quantity"])
            return sold

        @task
        def favourite(path: str, sold: dict[str, int]) -> list[str]:
            return [Path(path).stem, max(sold, key=sold.get)]

        @task_group
        def per_file(path: str):
            return favourite(path, tally(path))

        @task
        def boards(pairs: Sequence[list[str]]) -> dict:
            return dict(pairs)

        boards(per_file.expand(path=list_files()))

    chalk = chalkboards()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task, task_group

    @dag(params={"day": "2026-03-02"})
    def chalkboards():
        pass  # your tasks go here

    chalk = chalkboards()


def till(*sales: str) -> str:
    return "time,item,quantity,unit_cents\n" + "".join(f"09:00,{sale},200\n" for sale in sales)


def check(lab: Lab):
    files = {
        f"data/sales/{DAY}/abbey.csv": till("coffee,1", "rye_loaf,5", "coffee,1", "coffee,2"),
        f"data/sales/{DAY}/canal.csv": till("baguette,3", "sourdough,4", "baguette,2"),
    }
    lab.given("abbey sold coffee 1 + 1 + 2 and rye_loaf 5; canal sold baguette 3 + 2 and sourdough 4", files=files)
    run = lab.run("chalkboards", {"day": DAY})
    got = run.values(named(lab, run, "boards"))
    lab.suspect(
        got == [{"abbey": "coffee", "canal": "baguette"}], "counted_rows", "Add up the quantities, not the rows."
    )
    lab.suspect(
        "MappedArgument" in str(got),
        "placeholder",
        "The group's body turned its argument into text. It is a placeholder there: pass it to the task as it is.",
    )
    lab.expect("what `boards` returned", got, [{"abbey": "rye_loaf", "canal": "baguette"}])

    lab.given("a day with 2 files, the first of them corrupt", sales=made_up_sales(DAY, 2, corrupt=[0]))
    run = lab.run("chalkboards", {"day": DAY})
    favourite = named(lab, run, "favourite")
    lab.suspect(run.graph.task(favourite).mapped, "chain", "In a chain of maps, the bad file stops the good one too.")
    lab.expect("the states of `favourite`", run.states(favourite), ["upstream_failed", "success"])


best_sellers = Exercise(
    title="Each shop's best seller",
    brief="""
        Each shop chalks yesterday's best seller on its board. Write the DAG `chalkboards`. For each file of the `day`:

        - `tally` adds up the `quantity` of each `item`;
        - `favourite` picks the item that sold most. A corrupt file must not stop it for the other shops.

        Then `boards` runs once, and returns a dict from each shop's name to its item. It need not run on a day with a
        corrupt file.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "Two steps for each file, where one file must not stop another: that is a mapped group, and then a reducer.",
        "`boards` needs the shop's name with each item. Any task of the lane can take the group's `path`.",
        "The group's body is `return favourite(path, tally(path))`. Take `Path(path).stem` inside `favourite`.",
    ],
    why="""
        The lane keeps each file's two steps together, and `return` hands its last result to the reducer. The shop's
        name travels in that result. It is worked out in a task, because in the group's body `path` is a placeholder.
    """,
    wrong={
        "counted_rows": edit({'int(row["quantity"])': "1"}),
        "placeholder": edit({"Path(path).stem": "path", "favourite(path, tally": 'favourite(f"{path}", tally'}),
        "chain": edit(
            {
                "boards(per_file.expand(path=list_files()))": """
                    files = list_files()
                    pairs = files.zip(tally.expand(path=files))
                    boards(favourite.expand_kwargs(pairs.map(lambda pair: {"path": pair[0], "sold": pair[1]})))
                """,
                "@task_group\ndef per_file(path: str):\nreturn favourite(path, tally(path))": "",
            }
        ),
    },
)


# Predictions


def observe(lab: Lab):
    run = lab.run("book_in_a_chain")
    return round((run.instance("book", 0).tries[0].start - run.start).total_seconds() / 60)


when_booked = Prediction(
    question="The harbour's file takes 1 minute, the station's 10. When does the harbour's `book` start?",
    observe=observe,
    choices=[
        Choice("After 1 minute.", "Its total is ready then, but `book` has no instances yet.", 1),
        Choice("After 10 minutes.", "`book` is expanded only when every `add_up` has ended.", 10),
        Choice("After 12 minutes.", "The three files are read side by side, so their times do not add up.", 12),
    ],
    answer="b",
)


def observe(lab: Lab):
    day = {"day": "2026-03-05"}
    return len(lab.run("book_in_a_chain", day).values("book")), len(
        lab.run("book_in_lanes", day).values("per_file.book")
    )


thursday = Prediction(
    question="How many of the four shops does each DAG book?",
    observe=observe,
    choices=[
        Choice("Three in both.", "The chain's `book` needs all of `add_up` to succeed before it expands.", (3, 3)),
        Choice("None in either.", "In the group, an instance looks only at its own lane.", (0, 0)),
        Choice("None in the chain, three in the group.", "A failure stops a whole chain, but only one lane.", (0, 3)),
    ],
    answer="c",
)

if_in_group = Prediction(
    question="The market ordered 0 loaves. What happens to its lane?",
    observe=lambda lab: lab.run("decide_in_group").states("per_order.deliver")[1:],
    choices=[
        Choice("`deliver` runs.", "The `if` was settled at parse time, once for all lanes.", ["success"]),
        Choice(
            "`deliver` is skipped.", "A Python `if` skips nothing. It only decides what the DAG holds.", ["skipped"]
        ),
        Choice("It has no `deliver`.", "Every lane has the same tasks, since the body runs only once.", []),
    ],
    answer="a",
)


def observe(lab: Lab):
    run = lab.run("page_through_orders", {"page_size": 1})
    return len(run.of("paging.fetch_page")), run.state


at_the_cap = Prediction(
    question="What happens after the fourth pass?",
    observe=observe,
    choices=[
        Choice("The loop ends, and the run succeeds.", "That is so only for a loop with no `until`.", (4, "success")),
        Choice("The loop ends, and the run fails.", "The gate fails: its condition never came true.", (4, "failed")),
        Choice("A fifth pass runs.", "`max_iterations` is a hard limit.", (5, "success")),
    ],
    answer="b",
)


# Recall

group_body = Recall(
    question="A group is expanded over six files. How often does the body of its `@task_group` function run?",
    choices=[
        Choice("Once, at parse time.", "It only joins tasks together. Airflow makes the lanes from that one pattern."),
        Choice("Six times, at parse time.", "At parse time nobody knows that there are six."),
        Choice("Six times, at run time.", "Only the bodies of tasks run at run time."),
    ],
    answer="a",
)

which_repeat = Recall(
    question="A model is trained, scored, and trained further from there until it scores well enough. What fits?",
    choices=[
        Choice("`group.expand()`", "Lanes run side by side, and their number is fixed before the first starts."),
        Choice("`retries`", "A retry starts again from the same input, and a low score is no fault."),
        Choice("`group.loop()`", "Each round builds on the last, and a result decides when to stop."),
    ],
    answer="c",
)

first_pass = Recall(
    question="What are `loop.index` and `loop.previous` in the first pass?",
    choices=[
        Choice("0 and `None`", "Map indexes start at 0, but passes do not."),
        Choice("1 and `None`", "Passes count from 1, and the first has no result before it."),
        Choice("1 and an empty list", "There is no earlier pass, so there is no result of any kind."),
    ],
    answer="b",
)
