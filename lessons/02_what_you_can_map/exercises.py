import json

from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-15"  # not among the course's files, so that no answer can know what it holds


def errors(run, task_id):
    return " ".join(str(each.error) for each in run.of(task_id) if each.error)


# Exercise 1: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"orders": {"harbour": 30, "market": 48}})
    def baking_slips():
        @task
        def read_orders(params: dict) -> dict[str, int]:
            return params["orders"]

        @task
        def write_slip(order) -> str:
            shop, loaves = order
            return f"{loaves} loaves for {shop}"

        write_slip.expand(order=read_orders())

    slips = baking_slips()


def check(lab: Lab):
    for orders in ({"abbey": 14, "canal": 60, "jetty": 7}, {"foundry": 25}):
        lab.given(f"the orders {orders}")
        lab.suspect(
            "has no attribute" in str(lab.parse_error),
            "dict_method",
            "At parse time `read_orders()` is a placeholder, without a dict's methods. Expand over it as it is.",
        )
        run = lab.run("baking_slips", {"orders": orders})
        lab.suspect(not run.graph.task("write_slip").mapped, "not_mapped", "`write_slip` must stay a mapped task.")
        lab.suspect(
            "tuple" in errors(run, "write_slip") or "KeyError: (" in errors(run, "write_slip"),
            "not_a_pair",
            "`order` is neither a key nor a small dict. It is a tuple of two: the key, then the value.",
        )
        slips = sorted(f"{loaves} loaves for {shop}" for shop, loaves in orders.items())
        lab.expect("what `write_slip` returned, sorted", sorted(run.values("write_slip")), slips)


UNPACK = "shop, loaves = order"
AS_KEY = {
    "write_slip(order)": "write_slip(order, params: dict | None = None)",
    UNPACK: 'shop = order\nloaves = params["orders"][shop]',
}
bake_orders = Exercise(
    title="A slip for each order",
    brief="""
        `read_orders` returns a dict from shop to loaves. Each instance of `write_slip` should return a line such as
        `"30 loaves for harbour"`, but its author expected to be given a key. Repair `write_slip`.
    """,
    solution=solution,
    starter=edit(AS_KEY),
    check=check,
    hints=[
        "Run `slips.test()` in a new cell, and look at the key in the `KeyError`.",
        "`order` is a pair such as `('harbour', 30)`. It holds all that the task needs.",
    ],
    why="""
        A mapped dict gives each instance a `(key, value)` pair. The value comes with the key, so there is nothing
        to look up.
    """,
    also_right=[edit({UNPACK: "shop, loaves = order[0], order[1]"})],
    wrong={
        "dict_method": edit({"order=read_orders()": "order=read_orders().items()"}),
        "not_a_pair": edit({UNPACK: 'shop, loaves = order["key"], order["value"]'}),
    },
)


# Exercise 2: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"complaints": ["market", "harbour", "market"]})
    def complaint_visits():
        @task
        def plan_visits(params: dict) -> dict:
            return {"inspector": "Noor", "shops": set(params["complaints"])}

        @task
        def visit(shop: str) -> str:
            return f"Visited {shop}"

        plan = plan_visits()

        @task
        def list_shops(shops: set[str]) -> list[str]:
            return sorted(shops)

        visit.expand(shop=list_shops(plan["shops"]))

    visits = complaint_visits()


def check(lab: Lab):
    for complaints in (["jetty", "canal", "abbey", "jetty", "hilltop", "foundry", "bridge"], []):
        lab.given(f"complaints about {complaints}")
        lab.suspect(
            "custom key" in str(lab.parse_error),
            "one_key",
            "`visit` still expands over one key of a result. It needs a task whose whole result is the list.",
        )
        run = lab.run("complaint_visits", {"complaints": complaints})
        failures = " ".join(str(each.error) for each in run.instances)
        got, want = run.values("visit"), [f"Visited {shop}" for shop in sorted(set(complaints))]
        lab.suspect("type 'set'" in failures, "a_set", "The producer returns a set, which cannot be mapped.")
        lab.suspect(
            "multiple_outputs" in failures,
            "still_annotated",
            "The producer is annotated `-> dict`, so Airflow expects keys to store. Change the annotation too.",
        )
        lab.suspect("did not push" in failures, "none_for_empty", "With nothing to do, return `[]`, not `None`.")
        lab.suspect(
            any("inspector" in str(line) for line in got),
            "whole_dict",
            "`visit` expands over the whole plan, so it gets the plan's keys and values as pairs.",
        )
        lab.suspect(len(got) > len(want), "repeats", "A shop with two complaints is visited twice.")
        lab.suspect(sorted(got) == want, "unsorted", "These are the right shops. Put them in alphabetical order.")
        lab.expect("what `visit` returned, by index, and the run's state", (got, run.state), (want, "success"))


PICK = """
    @task
    def list_shops(shops: set[str]) -> list[str]:
        return sorted(shops)

    visit.expand(shop=list_shops(plan["shops"]))
"""
spot_checks = Exercise(
    title="One visit for each shop",
    brief="""
        The inspector visits each shop that had a complaint, once, in alphabetical order. This cell does not even
        parse. Make `visit` expand over those shops. With no complaints, the run should succeed without a visit.
    """,
    solution=solution,
    starter=edit({PICK: 'visit.expand(shop=plan["shops"])'}),
    starter_raises=True,
    check=check,
    hints=[
        "There are two faults: what `visit` expands over, and the type of that value.",
        'Add a task that takes `plan["shops"]` and returns it as something that can be mapped.',
        "`sorted(a_set)` is a list.",
    ],
    why="""
        Airflow maps only over a task's whole result, so a small task picks the key. A set can travel between tasks,
        but cannot be mapped: `sorted` makes it a list, and gives each shop the same index each time.
    """,
    also_right=[
        edit(
            {
                "-> dict:": "-> list[str]:",
                '{"inspector": "Noor", "shops": set(params["complaints"])}': 'sorted(set(params["complaints"]))',
                PICK: "visit.expand(shop=plan)",
            }
        )
    ],
    wrong={
        "a_set": edit({"sorted(shops)": "shops"}),
        "whole_dict": edit({PICK: "visit.expand(shop=plan)"}),
        "still_annotated": edit(
            {
                '{"inspector": "Noor", "shops": set(params["complaints"])}': 'sorted(set(params["complaints"]))',
                PICK: "visit.expand(shop=plan)",
            }
        ),
        "unsorted": edit({"sorted(shops)": "sorted(shops, reverse=True)"}),
        "none_for_empty": edit({"sorted(shops)": "sorted(shops) or None"}),
    },
)


# Exercise 3: repair, with a change of design


def solution():
    import csv
    import json
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-03"})
    def coffee_dashboard():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def count_cups(path: str):
            rows = csv.DictReader(Path(path).read_text().splitlines())
            cups = sum(int(row["quantity"]) for row in rows if row["item"] == "coffee")
            return {"shop": Path(path).stem, "cups": cups} if cups else None

        @task
        def publish(results) -> str:
            return json.dumps(list(results))

        publish(count_cups.expand(path=list_files()))

    coffee = coffee_dashboard()


def till(*sales):
    return "time,item,quantity,unit_cents\n" + "".join(f"09:00,{item},{number},250\n" for item, number in sales)


def check(lab: Lab):
    for cups in ({"abbey": 0, "canal": 7, "jetty": 3}, {"foundry": 5}):
        files = {
            f"data/sales/{DAY}/{shop}.csv": till(("baguette", 2), *[("coffee", 1)] * number)
            for shop, number in cups.items()
        }
        lab.given(f"cups of coffee sold: {cups}", sales=[], files=files)
        run = lab.run("coffee_dashboard", {"day": DAY})
        text = run.instance("publish").return_value
        lab.suspect(
            "LazyXComSequence" in errors(run, "publish"),
            "lazy_sequence",
            "`json.dumps` was given the lazy sequence. Make a real list of it first.",
        )
        lab.suspect(isinstance(text, list), "not_text", "`publish` should return JSON text, not the list itself.")
        lab.expect("the type of what `publish` returned", type(text).__name__, "str")
        got = json.loads(text)
        lab.suspect(
            {"shop": "abbey", "cups": 7} in got,
            "by_position",
            "The abbey sold no coffee, and has the canal's cups. Its `None` left no gap, so the results moved up.",
        )
        lab.suspect({"shop": "abbey", "cups": 0} in got, "not_left_out", "Leave out a shop that sold no coffee.")
        lab.suspect(got == [7, 3], "no_names", "These are the right figures. Each needs its shop's name.")
        want = [{"shop": shop, "cups": number} for shop, number in cups.items() if number]
        lab.expect("the JSON that `publish` returned", got, want)


NAMED = '{"shop": Path(path).stem, "cups": cups} if cups else None'
BARE = {NAMED: "cups if cups else None"}
coffee_feed = Exercise(
    title="Coffee for the dashboard",
    brief="""
        The dashboard wants the shops that sold coffee, in alphabetical order, as JSON text such as
        `[{"shop": "market", "cups": 4}]`. At present `publish` fails, and its figures have no names. Make it return
        that text. You may change any task.
    """,
    solution=solution,
    starter=edit(BARE | {"list(results)": "results"}),
    check=check,
    hints=[
        "`results` is a lazy sequence, and `json.dumps` wants a list.",
        "A shop that sold no coffee leaves no result, so the third result need not be the third file's.",
        "Let `count_cups` return the name with the figure. `Path(path).stem` is the name.",
    ],
    why="""
        `list()` turns the lazy sequence into something that `json.dumps` accepts. Only the instance that read a file
        knows for certain whose figure it has, so it puts the name in its result. Pairing names with figures in the
        reducer goes wrong as soon as one instance returns `None`.
    """,
    also_right=[edit({" if cups else None": "", "list(results)": '[each for each in results if each["cups"]]'})],
    wrong={
        "lazy_sequence": edit({"list(results)": "results"}),
        "not_left_out": edit({" if cups else None": ""}),
        "by_position": edit(
            BARE
            | {
                "publish(results)": "publish(paths, results)",
                "list(results)": '[{"shop": Path(p).stem, "cups": c} for p, c in zip(paths, results)]',
                "publish(count_cups.expand(path=list_files()))": """
                    paths = list_files()
                    publish(paths, count_cups.expand(path=paths))
                """,
            }
        ),
    },
)


# Exercise 4: write


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-03", "items": ["coffee", "rye_loaf"]})
    def unsold_watch():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def list_items(params: dict) -> list[str]:
            return params["items"]

        @task
        def look_for(path: str, item: str) -> str | None:
            rows = csv.DictReader(Path(path).read_text().splitlines())
            sold = any(row["item"] == item for row in rows)
            return None if sold else f"{Path(path).stem}: {item}"

        @task
        def report(unsold) -> list[str]:
            return sorted(unsold)

        report(look_for.expand(path=list_files(), item=list_items()))

    watch = unsold_watch()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    # Write the DAG unsold_watch here, and call it.


def check(lab: Lab):
    for shops, items in ((2, ["pretzel", "coffee"]), (1, ["scone", "croissant", "bagel"])):
        files = made_up_sales(DAY, shops)
        lab.given(f"files from {', '.join(file.shop for file in files)}, and the items {items}", sales=files)
        lab.suspect(
            "unexpected type" in str(lab.parse_error),
            "param_not_through_task",
            "`.expand()` cannot take a param or a template. Add a task that returns the list.",
        )
        run = lab.run("unsold_watch", {"day": DAY, "items": items})
        instances = run.of("look_for")
        lab.suspect(
            len(run.graph.task("look_for").expands_over) < 2,
            "one_list",
            "`look_for` should expand over two lists that are found at run time: the day's files and the run's items.",
        )
        lab.expect("the number of instances of `look_for`", len(instances), shops * len(items))
        want = sorted(f"{file.shop}: {item}" for file in files for item in items if not file.sold(item))
        got = run.instance("report").return_value
        lab.suspect(
            isinstance(got, list) and any(not line for line in got),
            "not_none",
            "Only `None` drops out of a reducer's input. An empty string or `False` is a result like any other.",
        )
        lab.expect("what `report` returned", got, want)


unsold_items = Exercise(
    title="What did not sell?",
    brief="""
        Write a DAG `unsold_watch` with the params `day` and `items`, a list. Its task `look_for` has one instance for
        each combination of a file of that day and an item. Its task `report` runs once, and returns a sorted list
        with a line such as `"harbour: coffee"` for each item that a shop did not sell at all.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "You need two producers: one lists the day's files, and one returns the param `items`.",
        "`look_for.expand(path=..., item=...)` makes every combination.",
        "Let `look_for` return the line if the item was not sold, and `None` if it was. Then `report` only sorts.",
    ],
    why="""
        The param reaches `.expand()` through a task, and two keywords make the cross product. `None` filters out what
        did sell. Each line names its shop and item, so `report` need not care which index it came from.
    """,
    also_right=[edit({"path=list_files(), item=list_items()": "item=list_items(), path=list_files()"})],
    wrong={
        "param_not_through_task": edit({"item=list_items()": 'item="{{ params.items }}"'}),
        "one_list": edit({"item=list_items()": 'item=["coffee", "rye_loaf", "baguette"]'}),
        "not_none": edit({"return None if": 'return "" if'}),
    },
)


# Predictions

dict_items = Prediction(
    question="What does `look_at[0]` get?",
    observe=lambda lab: str(lab.run("shop_regions").instance("look_at", 0).return_value),
    choices=[
        Choice('The key, `"market"`.', "A `for` loop over a dict gives its keys. Airflow does not.", "market"),
        Choice('The value, `"centre"`.', "Then the instance could not tell whose region it had.", "centre"),
        Choice('The pair `("market", "centre")`.', "A mapped dict gives its items.", "('market', 'centre')"),
    ],
    answer="c",
)


def outcome(lab: Lab, dag_id: str) -> str:
    """The type of the error that the DAG's cell raises or, if it parses, the state of a run."""
    error = lab.error_of(lab.dag, dag_id)
    return error.type if error else lab.run(dag_id).state


only_values = Prediction(
    question="The next cell calls `.values()` on the producer's result. Read it first. What happens?",
    observe=lambda lab: outcome(lab, "region_values"),
    choices=[
        Choice("It gives the three regions.", "`read_regions` has not run, so there is no dict yet.", "success"),
        Choice("The cell raises an error.", "The call is made at parse time, on a placeholder.", "AttributeError"),
        Choice("The DAG parses, and a run fails.", "The DAG's body is not put off until a run.", "failed"),
    ],
    answer="b",
)

over_template = Prediction(
    question='The next cell expands `audit` over `"{{ params.shops }}"`. What happens?',
    observe=lambda lab: outcome(lab, "expand_over_template"),
    choices=[
        Choice("The cell raises an error.", "`.expand()` sees only a string, and refuses it at once.", "ValueError"),
        Choice("A run audits each shop.", "A template is filled in only after the instances are made.", "success"),
        Choice("The DAG parses, and a run fails.", "`.expand()` checks its arguments at parse time.", "failed"),
    ],
    answer="a",
)


def observe(lab: Lab):
    run = lab.run("distinct_audits")
    return run.instance("list_shops").state, run.states("audit")


who_fails = Prediction(
    question="`list_shops` returns a set of two shops. What happens?",
    observe=observe,
    choices=[
        Choice(
            "`audit` runs twice.",
            "A set can be looped over, but it has no item 0, and an instance finds its item by position.",
            ("success", ["success", "success"]),
        ),
        Choice(
            "`list_shops` fails.",
            "Airflow checks a producer's result as it is stored, and a set cannot be mapped.",
            ("failed", ["upstream_failed"]),
        ),
        Choice(
            "`list_shops` succeeds, and `audit` fails.",
            "It does not get that far: the result is checked while the producer is still running.",
            ("success", ["failed"]),
        ),
    ],
    answer="b",
)


def observe(lab: Lab):
    run = lab.run("six_results")
    kinds = ["tuple", "int", "str", "range", "generator", "none"]
    return [kind for kind in kinds if "success" in run.states(f"map_{kind}")]


which_results = Prediction(
    question="Which of the six results can be expanded over?",
    observe=observe,
    choices=[
        Choice("None of them, because of the annotation.", "Airflow looks at the value that is returned.", []),
        Choice(
            "The tuple, the string, the range and the generator.",
            "Python can loop over all four, but Airflow asks for more than that.",
            ["tuple", "str", "range", "generator"],
        ),
        Choice("Only the tuple.", "A tuple is stored item by item, as a list is.", ["tuple"]),
    ],
    answer="c",
)

after_none = Prediction(
    question="`add_up[0]` returns `None`, and the other two return a number. Which instances does `write_line` have?",
    observe=lambda lab: [each.map_index for each in lab.run("takings_chain", {"least": 8000}).of("write_line")],
    choices=[
        Choice("0 and 1.", "There are two results, and a map is always numbered from 0 without gaps.", [0, 1]),
        Choice("1 and 2.", "An index is not handed down the chain. Each task numbers its own instances.", [1, 2]),
        Choice("0, 1 and 2, and the first gets `None`.", "`None` is not stored, so it is not passed on.", [0, 1, 2]),
    ],
    answer="a",
)


# Recall

product_size = Recall(
    question="`bake.expand(shop=four_shops, item=three_items)` makes how many instances?",
    choices=[
        Choice("3", "That would be pairs, stopping at the shorter list. `.expand()` does not pair."),
        Choice("7", "The lists are not joined end to end. Each instance gets a shop and an item."),
        Choice("12", "One for each combination."),
    ],
    answer="c",
)

nothing_to_do = Recall(
    question="A producer finds nothing to do. What should it return?",
    choices=[
        Choice("`[]`", "The mapped task is skipped, and nothing fails."),
        Choice("`None`", "That filters when a mapped instance returns it. A producer that is not mapped fails."),
        Choice("`0`", "A number cannot be mapped, so the producer fails."),
    ],
    answer="a",
)

from_conf = Recall(
    question="A run's conf has a list of shops. How do you get an instance for each?",
    choices=[
        Choice('Expand over `"{{ params.shops }}"`.', "That is a string, and the DAG does not parse."),
        Choice('Expand over a task that returns `params["shops"]`.', "A task's whole result can be mapped."),
        Choice("Loop over the param in the DAG function.", "That runs at parse time, when there is no run or conf."),
    ],
    answer="b",
)
