import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-16"  # not among the course's files, so that no answer can know what it holds


def errors(run, task_id):
    return " ".join(str(each.error) for each in run.of(task_id) if each.error)


# Exercise 1: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"shops": ["harbour", "market", "station"], "drivers": ["Ines", "Tom"]})
    def driver_rota():
        @task
        def list_shops(params: dict) -> list[str]:
            return params["shops"]

        @task
        def list_drivers(params: dict) -> list[str]:
            return params["drivers"]

        @task
        def assign(pair: tuple[str, str]) -> str:
            shop, driver = pair
            return f"{driver} drives to {shop}"

        assign.expand(pair=list_shops().zip(list_drivers(), fillvalue="A courier"))

    rota = driver_rota()


def check(lab: Lab):
    for shops, drivers in ((["abbey", "canal", "jetty"], ["Uma", "Bo"]), (["foundry"], ["Kit"])):
        lab.given(f"the shops {shops} and the drivers {drivers}")
        error = str(lab.parse_error)
        lab.suspect(
            "iterable" in error,
            "builtin_zip",
            "Python's `zip` runs at parse time, on placeholders. Use the method: `one_result.zip(another)`.",
        )
        lab.suspect("'default'" in error, "not_default", "The keyword that pads the shorter list is `fillvalue`.")
        run = lab.run("driver_rota", {"shops": shops, "drivers": drivers})
        count = len(run.of("assign"))
        lab.suspect(count > len(shops), "cross_product", "Two keywords in `.expand()` make every combination.")
        lab.suspect(
            count == len(drivers) < len(shops),
            "shortest",
            "The pairs are right, but the last shop is lost: `.zip()` stops at the shorter list unless told to pad it.",
        )
        want = [f"{driver} drives to {shop}" for shop, driver in zip(shops, [*drivers, "A courier"], strict=False)]
        lab.expect("what `assign` returned", run.values("assign"), want)


ZIPPED = 'pair=list_shops().zip(list_drivers(), fillvalue="A courier")'
SEPARATE = {"pair: tuple[str, str]": "shop: str, driver: str", "shop, driver = pair": ""}
CROSSED = edit(SEPARATE | {ZIPPED: "shop=list_shops(), driver=list_drivers()"})
van_rota = Exercise(
    title="One driver for each shop",
    brief="""
        The first driver should go to the first shop, the second to the second, and so on. This DAG sends every
        driver to every shop. Give `assign` one instance for each shop. There are never more drivers than shops, and
        for a shop that is left over `assign` returns a line such as `"A courier drives to station"`.
    """,
    solution=solution,
    starter=CROSSED,
    check=check,
    hints=[
        "Zip the two results. `assign` then gets one argument, a tuple.",
        '`shops.zip(drivers, fillvalue="A courier")` goes on to the end of the longer list.',
    ],
    why="""
        `.zip()` pairs by position, where two keywords would combine. Without `fillvalue` it would drop the shops
        that have no driver, and the run would still be green.
    """,
    also_right=[
        edit(
            SEPARATE
            | {
                f"assign.expand({ZIPPED})": """
                    pairs = list_shops().zip(list_drivers(), fillvalue="A courier")
                    assign.expand_kwargs(pairs.map(lambda pair: {"shop": pair[0], "driver": pair[1]}))
                """
            }
        )
    ],
    wrong={
        "builtin_zip": edit({ZIPPED: "pair=list(zip(list_shops(), list_drivers()))"}),
        "not_default": edit({"fillvalue=": "default="}),
        "shortest": edit({', fillvalue="A courier"': ""}),
        "cross_product": edit(SEPARATE | {ZIPPED: "driver=list_drivers(), shop=list_shops()"}),
    },
)


# Exercise 2: complete


def solution():
    from collections.abc import Sequence

    from airflow.sdk import dag, task
    from airflow.sdk.exceptions import AirflowSkipException

    @dag(params={"web": ["library:2", "museum:0"], "phone": ["school:4"]})
    def morning_bake():
        @task
        def web_orders(params: dict) -> list[str]:
            return params["web"]

        @task
        def phone_orders(params: dict) -> list[str]:
            return params["phone"]

        @task
        def bake(customer: str, trays: int) -> int:
            print("Baking for", customer)
            return 12 * trays

        @task(trigger_rule="none_failed")
        def total(loaves: Sequence[int]) -> int:
            return sum(loaves)

        def to_arguments(order: str) -> dict:
            customer, trays = order.split(":")
            if int(trays) == 0:
                raise AirflowSkipException("cancelled")
            return {"customer": customer, "trays": int(trays)}

        total(bake.expand_kwargs(web_orders().concat(phone_orders()).map(to_arguments)))

    baking = morning_bake()


def check(lab: Lab):
    cases = [
        (["gym:3", "hotel:0"], ["clinic:10"], ["success", "skipped", "success"], 156),
        ([], ["zoo:1"], ["success"], 12),
    ]
    for web, phone, states, loaves in cases:
        lab.given(f"the web orders {web} and the phone orders {phone}")
        lab.suspect(
            "plain function" in str(lab.parse_error),
            "task_in_map",
            "`.map()` takes a plain function. Take `@task` off it.",
        )
        run = lab.run("morning_bake", {"web": web, "phone": phone})
        lab.suspect(
            len(run.of("bake")) != len(states),
            "not_all_orders",
            "`bake` needs an instance for each order of both lists, cancelled or not. `.concat()` joins them.",
        )
        lab.suspect(
            "None" in errors(run, "bake"),
            "none_in_map",
            "`None` from `.map()` is handed to the instance like any other value. Raise `AirflowSkipException`.",
        )
        lab.suspect(
            any(isinstance(value, str) for value in run.values("bake")),
            "text_for_number",
            "`trays` is still text, so `12 * trays` repeats it. Convert it with `int`.",
        )
        lab.suspect(
            run.states("total") == ["skipped"],
            "reducer_skipped",
            "The skipped order skipped `total` too. It needs a trigger rule that accepts a skip.",
        )
        lab.expect("the states of `bake`, by index", run.states("bake"), states)
        lab.expect("what `total` returned", run.values("total"), [loaves])


WIRING = """
    def to_arguments(order: str) -> dict:
        customer, trays = order.split(":")
        if int(trays) == 0:
            raise AirflowSkipException("cancelled")
        return {"customer": customer, "trays": int(trays)}

    total(bake.expand_kwargs(web_orders().concat(phone_orders()).map(to_arguments)))
"""
NO_RULE = {'@task(trigger_rule="none_failed")': "@task"}
every_order = Exercise(
    title="Web orders and phone orders",
    brief="""
        Orders come in two lists, as text such as `"library:2"`: a customer and a number of trays. Give `bake` one
        instance for each order, web orders first. An order of 0 trays was cancelled, and its instance should be
        skipped. `total` must still return the loaves of the others. You need no further task.
    """,
    solution=solution,
    starter=edit(NO_RULE | {WIRING: "web, phone = web_orders(), phone_orders()\n# Call bake and total here."}),
    check=check,
    hints=[
        "Join the lists with `.concat()`. Then `.map()` each order to a dict of `bake`'s arguments.",
        "Your function raises `AirflowSkipException` for 0 trays. Its dicts go to `bake.expand_kwargs(...)`.",
        '`total` needs `trigger_rule="none_failed"`.',
    ],
    why="""
        `.concat()` makes one list, `.map()` gives each item the shape that `.expand_kwargs()` wants, and neither adds
        a task. The skip is raised inside one instance of `bake`, and `none_failed` stops it from spreading.
    """,
    also_right=[
        edit(
            {
                "web_orders().concat(phone_orders()).map(to_arguments)": (
                    "web_orders().map(to_arguments).concat(phone_orders().map(to_arguments))"
                )
            }
        )
    ],
    wrong={
        "task_in_map": edit({"def to_arguments": "@task\ndef to_arguments"}),
        "not_all_orders": edit({".concat(phone_orders())": ""}),
        "none_in_map": edit({'raise AirflowSkipException("cancelled")': "return None"}),
        "reducer_skipped": edit(NO_RULE),
    },
)


# Exercise 3: repair two classic operators


def solution():
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import dag

    def read_menu(params: dict) -> list[str]:
        return params["menu"]

    def word_label(item: str) -> str:
        return f"Fresh {item}"

    @dag(params={"menu": ["rye loaf", "baker's dozen"]})
    def menu_label_printing():
        menu = PythonOperator(task_id="read_menu", python_callable=read_menu)
        wording = PythonOperator.partial(task_id="word_label", python_callable=word_label)
        labels = wording.expand(op_kwargs=menu.output.map(lambda item: {"item": item}))

        command = 'echo "$LABEL"'
        printer = BashOperator.partial(task_id="print_label", bash_command=command, append_env=True)
        printer.expand(env=labels.output.map(lambda label: {"LABEL": label}))

    shelves = menu_label_printing()


def check(lab: Lab):
    menu = ["cook's scone", 'the "big"  $5 bun']
    lab.given(f"the menu {menu}")
    lab.suspect(
        "Operator'" in str(lab.parse_error),
        "no_output",
        "An operator is the task itself. Its result, which is what you can expand over, is `.output`.",
    )
    run = lab.run("menu_label_printing", {"menu": menu})
    want = [f"Fresh {item}" for item in menu]
    lab.suspect(
        any(isinstance(each.inputs.get("op_args"), str) for each in run.of("word_label")),
        "bare_items",
        "Each instance got a string as its `op_args`, and took each letter for an argument. It needs a list or dict.",
    )
    lab.expect("what `word_label` returned", run.values("word_label"), want)
    lab.suspect(
        any("bash_command" in each.inputs for each in run.of("print_label")),
        "pasted_into_command",
        "The label is part of the command, so the shell reads its quotes and `$` as code. Pass it in `env`.",
    )
    lab.suspect(
        [str(value).split() for value in run.values("print_label")] == [label.split() for label in want],
        "unquoted",
        'The shell closed up two spaces. Put the variable in double quotes: `"$LABEL"`.',
    )
    lab.expect("what `print_label` printed", run.values("print_label"), want)


BY_NAME = 'op_kwargs=menu.output.map(lambda item: {"item": item})'
PASTED = {
    """command = 'echo "$LABEL"'""": "",
    ", bash_command=command, append_env=True": "",
    'env=labels.output.map(lambda label: {"LABEL": label})': (
        'bash_command=labels.output.map(lambda label: f"echo {label}")'
    ),
}
label_printer = Exercise(
    title="Labels for the shelves",
    brief="""
        For each item on the menu, `word_label` should return a label such as `"Fresh rye loaf"`, and `print_label`
        should print exactly that label, whatever characters it has. Both are classic operators, and each is mapped
        wrongly. Repair them.
    """,
    solution=solution,
    starter=edit(PASTED | {BY_NAME: "op_args=menu.output"}),
    check=check,
    hints=[
        "Run `shelves.test()` in a new cell. How many arguments did `word_label` get?",
        'Use `.map()` to turn each item into `[item]` for `op_args`, or into `{"item": item}` for `op_kwargs`.',
        """Put `bash_command='echo "$LABEL"'` in `.partial()`, and expand over `env`.""",
    ],
    why="""
        An operator is mapped over its own arguments, so each item must have the shape of one: a dict for `op_kwargs`,
        and a dict for `env`. The shell does not read a quoted variable's contents as code, so any name is safe there.
    """,
    also_right=[edit({BY_NAME: "op_args=menu.output.map(lambda item: [item])"})],
    wrong={
        "no_output": edit({"menu.output": "menu"}),
        "bare_items": edit({BY_NAME: "op_args=menu.output"}),
        "pasted_into_command": edit(PASTED),
        "unquoted": edit({'echo "$LABEL"': "echo $LABEL"}),
    },
)


# Exercise 4: write


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02", "targets": {"harbour": 8000, "market": 9000}})
    def target_gaps():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task
        def read_targets(params: dict) -> dict[str, int]:
            return params["targets"]

        @task
        def compare(path: str, targets: dict[str, int]) -> dict:
            shop = Path(path).stem
            rows = csv.DictReader(Path(path).read_text().splitlines())
            cents = sum(int(row["quantity"]) * int(row["unit_cents"]) for row in rows)
            return {"shop": shop, "gap": cents - targets.get(shop, 0)}

        compare.partial(targets=read_targets()).expand(path=list_files())

    gaps = target_gaps()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, task

    # Write the DAG target_gaps here, and call it.


def check(lab: Lab):
    for shops, targets in (
        (["bridge", "canal"], {"abbey": 4000, "canal": 9100, "bridge": 6500}),
        (["foundry", "hilltop", "jetty"], {"jetty": 3000}),
    ):
        files = made_up_sales(DAY, shops)
        lab.given(f"files from {', '.join(shops)}, and the targets {targets}", sales=files)
        run = lab.run("target_gaps", {"day": DAY, "targets": targets})
        count, got = len(run.of("compare")), run.values("compare")
        lab.suspect(
            count == len(shops) * len(targets) > len(shops),
            "targets_expanded",
            "There is an instance for every file and every target. What all instances share goes in `.partial()`.",
        )
        lab.expect("the number of instances of `compare`", count, len(shops))
        lab.suspect(
            "KeyError" in errors(run, "compare") and any(shop not in targets for shop in shops),
            "no_target",
            "A shop sent a file and has no target. Its target counts as 0.",
        )
        in_order = zip(files, targets.values(), strict=False)
        lab.suspect(
            got == [{"shop": file.shop, "gap": file.cents - target} for file, target in in_order],
            "by_position",
            "Files and targets were paired by position, but they are not the same shops. Look each target up by name.",
        )
        want = [{"shop": file.shop, "gap": file.cents - targets.get(file.shop, 0)} for file in files]
        lab.expect("what `compare` returned, sorted by shop", sorted(got, key=str), want)


COMPARE = "compare.partial(targets=read_targets()).expand(path=list_files())"
against_target = Exercise(
    title="Against the target",
    brief="""
        Write a DAG `target_gaps` with the params `day` and `targets`, a dict from shop to cents. Its task `compare`
        has one instance for each file of that day, and returns a dict such as `{"shop": "harbour", "gap": -370}`:
        the shop's takings in cents, less its target. Not every shop with a target sends a file, and a shop with no
        target has a target of 0.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "The files and the targets are not the same shops, so neither pairs nor combinations will do.",
        "Give every instance the whole dict, and let it look up `Path(path).stem`.",
        "`compare.partial(targets=...).expand(path=...)` does that. So would a dict for each file, by `expand_kwargs`.",
    ],
    why="""
        Only the files decide how many instances there are. The targets are a lookup table that all instances share,
        so they are a fixed argument. Matching by name stays right when a shop is missing from either side.
    """,
    also_right=[
        edit(
            {
                COMPARE: """
                    @task
                    def match(paths, targets):
                        return [{"path": path, "targets": targets} for path in reversed(paths)]

                    compare.expand_kwargs(match(list_files(), read_targets()))
                """
            }
        )
    ],
    wrong={
        "targets_expanded": edit({COMPARE: "compare.expand(targets=read_targets(), path=list_files())"}),
        "no_target": edit({"targets.get(shop, 0)": "targets[shop]"}),
        "by_position": edit(
            {
                '-> dict[str, int]:\nreturn params["targets"]': ':\n    return list(params["targets"].values())',
                "path: str, targets: dict[str, int]": "pair",
                "shop = Path(path).stem": "path, target = pair\nshop = Path(path).stem",
                "targets.get(shop, 0)": "target",
                COMPARE: "compare.expand(pair=list_files().zip(read_targets()))",
            }
        ),
    },
)


# Predictions

short_list = Prediction(
    question="There are three shops and two numbers. What becomes of `deliver`, which has no `fillvalue`?",
    observe=lambda lab: lab.run("trays_uneven").states("deliver"),
    choices=[
        Choice(
            "Three instances, and the last fails.",
            "The lengths are not compared, and no instance is made for an item without a partner.",
            ["success", "success", "failed"],
        ),
        Choice("Two instances, and both succeed.", "It stops at the shorter list, as Python's does.", ["success"] * 2),
        Choice("Three instances, and the last gets `None`.", "Only `fillvalue` pads a list.", ["success"] * 3),
    ],
    answer="b",
)


def observe(lab: Lab):
    run = lab.run("orders_from_names")
    return run.instance("total").state, run.state


one_skip = Prediction(
    question="Two instances of `load_van` succeed and one is skipped. What becomes of `total`, with the default rule?",
    observe=observe,
    choices=[
        Choice(
            "It returns 8.",
            "The default rule wants every upstream instance to succeed, and two of three is not enough.",
            ("success", "success"),
        ),
        Choice("It fails on the missing result.", "It never starts, so it cannot fail.", ("failed", "failed")),
        Choice(
            "It is skipped, and the run succeeds.",
            "One skipped instance upstream is enough, and a skip does not fail a run.",
            ("skipped", "success"),
        ),
    ],
    answer="c",
)


def observe(lab: Lab):
    run = lab.run("scheduler_arguments")
    return run.state, [pool for (pool,) in daglab.sql("SELECT pool FROM task_instance ORDER BY region_index")]


which_pool = Prediction(
    question="The DAG expands over the pools `north` and `south`, which nobody has made. What does a run do?",
    observe=observe,
    choices=[
        Choice(
            "It waits for those two pools.",
            "It would if the instances were in them. But an instance's pool is set before it has its item.",
            ("running", ["north", "south"]),
        ),
        Choice(
            "It runs both instances in the default pool.",
            "The list makes two instances, and its values never reach the scheduler.",
            ("success", ["default_pool", "default_pool"]),
        ),
        Choice(
            "It fails both instances.",
            "Nothing objects, at parse time or later.",
            ("failed", ["default_pool", "default_pool"]),
        ),
    ],
    answer="b",
)

mapped_params = Prediction(
    question="`fixed` expands over `params`. What do its two instances print?",
    observe=lambda lab: lab.run("three_templates").values("fixed"),
    choices=[
        Choice("`Monday`, both.", "A template is filled in after the instance has its item.", ["Monday", "Monday"]),
        Choice("Nothing: both fail.", "The scheduler does not need `params`, so they can be mapped.", [None, None]),
        Choice("`Friday` and `Saturday`.", "Each instance's params override the DAG's.", ["Friday", "Saturday"]),
    ],
    answer="c",
)


def observe(lab: Lab):
    run = lab.run("three_templates")
    return [task_id for task_id in ("written", "returned") if run.values(task_id) == ["Monday"]]


which_templates = Prediction(
    question="Which of `written` and `returned` prints `Monday`?",
    observe=observe,
    choices=[
        Choice("Only `written`.", "A template in the DAG is filled in. One in a task's result is not.", ["written"]),
        Choice("Both.", "A value that comes from a task is passed on as it is.", ["written", "returned"]),
        Choice("Neither.", "Being mapped does not stop a template. Coming from a task does.", []),
    ],
    answer="a",
)


# Recall

lookup_table = Recall(
    question="A task returns a price list, and each of five instances needs all of it. Where does it go?",
    choices=[
        Choice("In `.expand()`, beside the five items.", "That makes an instance for every item and every price."),
        Choice("In `.partial()`.", "Each instance gets it whole, and it adds no instances."),
        Choice("In `.zip()`.", "Each instance would get one price, by position."),
    ],
    answer="b",
)

where_map_runs = Recall(
    question="In `load.expand(path=files.map(clean))`, the function `clean` raises an error for one item. What fails?",
    choices=[
        Choice("The producer of `files`.", "It finished before `clean` was ever called."),
        Choice("A task called `clean`.", "`.map()` adds no task."),
        Choice("That item's instance of `load`.", "`clean` runs inside each instance, on that instance's item."),
    ],
    answer="c",
)

one_argument_each = Recall(
    question="Which makes a `PythonOperator` call `visit(shop)` once for each of two shops?",
    choices=[
        Choice('`.expand(op_args=[["harbour"], ["market"]])`', "Each instance gets a list with one argument in it."),
        Choice('`.expand(op_args=["harbour", "market"])`', "Each string is taken for a list, of letters."),
        Choice('`.expand(shop=["harbour", "market"])`', "`shop` is the function's parameter, not the operator's."),
    ],
    answer="a",
)
