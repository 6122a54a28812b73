from pathlib import Path

import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-17"  # not among the course's files, so that no answer can know what it holds


def written(folder):
    return {path.relative_to(folder).as_posix(): path.read_text().strip() for path in sorted(folder.rglob("*.txt"))}


# Exercise 1: repair


def solution():
    from datetime import timedelta

    from airflow.sdk import dag, task

    @dag(params={"drops": {"harbour": 0, "market": 3}})
    def card_terminals():
        @task
        def list_shops(params: dict) -> list[str]:
            return sorted(params["drops"])

        @task(retries=3, retry_delay=timedelta(minutes=2))
        def settle(shop: str, ti=None, params: dict | None = None) -> str:
            if ti.try_number <= params["drops"][shop]:
                raise ConnectionError("the terminal did not answer")
            return f"{shop} settled"

        settle.expand(shop=list_shops())

    terminals = card_terminals()


def check(lab: Lab):
    lab.given("abbey answers at once, canal on the fourth call, and jetty never")
    lab.suspect(
        "retries" in str(lab.parse_error),
        "in_partial",
        "A `@task`'s `.partial()` takes the function's own arguments. Settings go in `@task(...)` or `.override(...)`.",
    )
    run = lab.run("card_terminals", {"drops": {"abbey": 0, "canal": 3, "jetty": 99}})
    retries = run.graph.task("settle").retries
    lab.suspect(
        run.states("settle") == ["success"] * 3,
        "error_hidden",
        "The jetty never answered, and its instance is green. Airflow retries, and reports, only a task that raises.",
    )
    lab.suspect(not retries, "wrong_task", "`settle` has no retries. They belong on the task that fails.")
    lab.suspect(retries != 3, "miscounted", f"`retries={retries}` allows {retries + 1} tries: the first is no retry.")
    got = [(each.state, each.try_number) for each in run.of("settle")]
    lab.expect("the state and the tries of each instance", got, [("success", 1), ("success", 4), ("failed", 4)])
    first, second = run.instance("settle", 1).tries[:2]
    minutes = round((second.start - first.end).total_seconds() / 60)
    lab.suspect(minutes == 5, "default_delay", "Five minutes is Airflow's default. Set `retry_delay`.")
    lab.expect("the minutes between two tries", minutes, 2)


PATIENT = "@task(retries=3, retry_delay=timedelta(minutes=2))"
patient_calls = Exercise(
    title="Four calls, two minutes apart",
    brief="""
        A card terminal may not answer, and `settle` gives up on the first call. Let Airflow try each shop up to four
        times in all, two minutes apart. A shop that never answers must still fail. Leave the function's body as it is.
    """,
    solution=solution,
    starter=edit({PATIENT: "@task"}),
    check=check,
    hints=[
        "Retries are a setting of the task, and each instance counts its own.",
        "`retries` counts the tries after the first. `retry_delay` takes a `timedelta`.",
    ],
    why="""
        Three retries are four tries. The setting is the same for all instances, but only one that fails uses it, so
        a shop that answers at once is called once.
    """,
    also_right=[edit({PATIENT: "@task", "settle.expand": "settle.override(retries=3, retry_delay=120).expand"})],
    wrong={
        "in_partial": edit({PATIENT: "@task", "settle.expand": "settle.partial(retries=3).expand"}),
        "wrong_task": edit({PATIENT: "@task", "@task\ndef list_shops": f"{PATIENT}\ndef list_shops"}),
        "miscounted": edit({"retries=3": "retries=4"}),
        "error_hidden": edit({'raise ConnectionError("the terminal did not answer")': "return None"}),
    },
)


# Exercise 2: repair


def solution():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, get_current_context, task

    @dag(params={"day": "2026-03-05"})
    def named_item_counts():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task(map_index_template="{{ name }}")
        def count_items(path: str) -> int:
            get_current_context()["name"] = Path(path).stem
            rows = csv.DictReader(Path(path).read_text().splitlines())
            items = sum(int(row["quantity"]) for row in rows)
            return items

        count_items.expand(path=list_files())

    named = named_item_counts()


def check(lab: Lab):
    files = made_up_sales(DAY, 3, corrupt=[2])
    lab.given("a day with files from abbey, bridge and canal, and the canal's is corrupt", sales=files)
    run = lab.run("named_item_counts", {"day": DAY})
    labels = [each.label for each in run.of("count_items")]
    lab.suspect(
        "failed" not in run.states("count_items"),
        "error_hidden",
        "The corrupt file no longer fails. It should, under its shop's name.",
    )
    lab.expect("the states of `count_items`", run.states("count_items"), ["success", "success", "failed"])
    lab.suspect(
        labels[0] and not labels[2],
        "set_too_late",
        "The instance that failed has no label: it raised before it reached the line that sets the key.",
    )
    lab.suspect(".csv" in str(labels), "whole_path", "The label should be the shop's name alone: the path's `stem`.")
    lab.expect("the labels", labels, [file.shop for file in files])
    lab.expect("what the others returned", run.values("count_items"), [file.sold() for file in files[:2]])


NAMING = 'get_current_context()["name"] = Path(path).stem'
LATE = {NAMING: "", "return items": f"{NAMING}\nreturn items"}
name_the_failure = Exercise(
    title="Name the one that failed",
    brief="""
        Each instance of `count_items` should be labelled with its shop. Run `named.test()` in a new cell: every
        instance has a label, except the one that you need to find. Repair that. The corrupt file must still fail.
    """,
    solution=solution,
    starter=edit(LATE),
    check=check,
    hints=["Which lines of the task run when the file is corrupt?", "Set the key before anything that can raise."],
    why="""
        Airflow fills in the template for an instance that failed too, but it can use only the keys that were set by
        then. So the label is the first thing that a task sets.
    """,
    also_right=[edit({NAMING: "", "{{ name }}": "{{ path.split('/')[-1][:-4] }}"})],
    wrong={
        "set_too_late": edit({NAMING: "", "return items": f"{NAMING}\nreturn int(items)"}),
        "whole_path": edit({NAMING: "", "{{ name }}": "{{ path }}"}),
        "error_hidden": edit(LATE | {"for row in rows": 'for row in rows if row["quantity"].isdigit()'}),
    },
)


# Exercise 3: repair


def solution():
    from pathlib import Path

    from airflow.sdk import dag, task

    @dag(params={"day": "2026-03-05", "sacks": {"harbour": 2, "market": 5}})
    def flour_orders():
        @task
        def list_orders(params: dict) -> list[tuple[str, int]]:
            return sorted(params["sacks"].items())

        @task
        def place_order(order: tuple[str, int], ti=None, params: dict | None = None) -> None:
            shop, sacks = order
            folder = Path("scratch/mill")
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / f"{params['day']}-{shop}.txt").open("w") as file:
                file.write(f"{params['day']} {shop} {sacks}\n")

        place_order.expand(order=list_orders())

    flour = flour_orders()


def check(lab: Lab):
    def orders():
        return sorted(line for text in written(Path("scratch/mill")).values() for line in text.splitlines())

    both = [f"{DAY} canal 4", f"{DAY} jetty 9"]
    lab.given("two orders; then one is cleared; then the day is run again with a third; then the next day is run")
    run = lab.run("flour_orders", {"day": DAY, "sacks": {"canal": 4, "jetty": 9}})
    lab.suspect(len(orders()) == 1, "one_file", "The instances overwrite each other. Each needs a file of its own.")
    lab.expect("the mill's lines after one run", orders(), both)

    lab.show(daglab.clear(run, "place_order", 1))
    lab.suspect(len(orders()) > 2, "adds_again", "The cleared instance ordered again. It should replace its order.")
    lab.expect("the mill's lines after index 1 was cleared", orders(), both)

    jetty = {name for name, text in written(Path("scratch/mill")).items() if "jetty" in text}
    lab.run("flour_orders", {"day": DAY, "sacks": {"abbey": 1, "canal": 4, "jetty": 9}})
    lab.suspect(
        not all("jetty" in written(Path("scratch/mill")).get(name, "") for name in jetty),
        "named_by_index",
        "The jetty's file now has another shop's order. An index is only a position: name the file after the shop.",
    )
    three = [f"{DAY} abbey 1", *both]
    lab.expect("the mill's lines after the abbey was added", orders(), three)
    still = {name for name, text in written(Path("scratch/mill")).items() if "jetty" in text}
    lab.expect("the file with the jetty's order", sorted(still), sorted(jetty))

    lab.run("flour_orders", {"day": "2026-04-18", "sacks": {"canal": 6}})
    lab.suspect(len(orders()) < 4, "no_day", "The next day's order replaced this day's. Put the day in the name.")
    lab.expect("the mill's lines after the next day", orders(), [*three, "2026-04-18 canal 6"])


PLACE = """(folder / f"{params['day']}-{shop}.txt").open("w")"""
book_once = Exercise(
    title="Order the flour once",
    brief="""
        The mill delivers every line of every `.txt` file in `scratch/mill`. At present, clearing an instance of
        `place_order`, or running a day again, orders the flour twice. Make it idempotent. Keep the text of each line.
        An order that is placed again must land in the same file as before, and other days' orders must stay.
    """,
    solution=solution,
    starter=edit({PLACE: '(folder / "orders.txt").open("a")'}),
    check=check,
    hints=[
        'Mode `"a"` adds to a file and `"w"` replaces it. But the instances must not replace each other\'s lines.',
        "What makes an order the same order? Put exactly that in the file's name.",
    ],
    why="""
        An order is one shop on one day, so the day and the shop name its file, and writing it again changes nothing.
        A try number or a run id in the name would make a new file each time, and an index can pass to another shop.
    """,
    also_right=[edit({"{params['day']}-{shop}.txt": "{shop}_{params['day']}.txt"})],
    wrong={
        "one_file": edit({PLACE: '(folder / "orders.txt").open("w")'}),
        "adds_again": edit({'.open("w")': '.open("a")'}),
        "named_by_index": edit({"-{shop}.txt": "-{ti.map_index}.txt"}),
        "no_day": edit({"{params['day']}-{shop}.txt": "{shop}.txt"}),
    },
)


# Exercise 4: write


def solution():
    import csv
    from collections.abc import Sequence
    from pathlib import Path

    from airflow.sdk import Variable, dag, get_current_context, task

    @dag(params={"day": "2026-03-02"})
    def nightly_receipts():
        @task
        def list_files(params: dict) -> list[str]:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return sorted(str(path) for path in folder.glob("*.csv"))

        @task(map_index_template="{{ shop }}")
        def write_receipt(path: str, params: dict | None = None) -> int:
            shop = Path(path).stem
            get_current_context()["shop"] = shop
            rows = csv.DictReader(Path(path).read_text().splitlines())
            cents = sum(int(row["quantity"]) * int(row["unit_cents"]) for row in rows)
            receipt = Path("scratch/receipts", params["day"], f"{shop}.txt")
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.write_text(str(cents))
            return cents

        @task
        def total(takings: Sequence[int]) -> int:
            return sum(takings)

        total(write_receipt.expand(path=list_files()))

    receipts = nightly_receipts()


def starter():
    import csv
    from pathlib import Path

    from airflow.sdk import Variable, dag, get_current_context, task

    # Write the DAG nightly_receipts here, and call it.


def check(lab: Lab):
    abbey, bridge = made_up_sales(DAY, 2)
    lab.given(
        "the bridge's file is corrupt; it is repaired and cleared; then the abbey withdraws its file",
        sales=made_up_sales(DAY, 2, corrupt=[1]),
    )
    run = lab.run("nightly_receipts", {"day": DAY})
    lab.suspect(run.state == "success", "error_hidden", "A corrupt file should fail its instance, and the run.")
    lab.expect("the state of the run with a corrupt file", run.state, "failed")
    got = sorted((str(each.label), each.state) for each in run.of("write_receipt"))
    lab.suspect(
        not all(each.label for each in run.of("write_receipt")),
        "no_label",
        "An instance has no label. Give the task a `map_index_template`, and set its key before anything can fail.",
    )
    lab.expect("the labels and states of `write_receipt`", got, [("abbey", "success"), ("bridge", "failed")])

    Path(bridge.path).write_text(bridge.text)
    failed = next(each.map_index for each in run.of("write_receipt") if each.state == "failed")
    run = lab.show(daglab.clear(run, "write_receipt", failed, downstream=True))
    lab.expect("what `total` returned after the repair", run.values("total"), [abbey.cents + bridge.cents])

    Path(abbey.path).unlink()
    run = lab.show(daglab.clear(run, run.graph.tasks[0].task_id, downstream=True))
    receipt = written(Path("scratch/receipts")).get(f"{DAY}/bridge.txt")
    lab.suspect(str(receipt).count(str(bridge.cents)) > 1, "appends", "The receipt grew when its instance ran again.")
    lab.expect(f"the text of scratch/receipts/{DAY}/bridge.txt", receipt, str(bridge.cents))
    lab.suspect(
        run.values("total") == [abbey.cents + bridge.cents],
        "reads_the_folder",
        "`total` still counts the abbey, whose old receipt lies in the folder. Add up the instances' results.",
    )
    lab.expect("what `total` returned without the abbey", run.values("total"), [bridge.cents])


shop_receipts = Exercise(
    title="A receipt for each shop",
    brief="""
        Write a DAG `nightly_receipts` with the param `day`. Its first task lists the day's files. `write_receipt` has
        an instance for each, labelled with the shop, and writes the shop's takings in cents, and nothing else, to
        `scratch/receipts/<day>/<shop>.txt`. `total` returns the day's takings in cents.

        The check gives it a bad night: a corrupt file, which must fail; a repair and a clear; then a withdrawn file
        and a cleared producer. `total` must be right after each clear.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "Start from `inbox_takings` for the label, and from `page_per_shop` for the file.",
        "A withdrawn shop's receipt stays on disk. What should `total` add up, if not the folder?",
    ],
    why="""
        The label is set first, so the failure has a name. The receipt is overwritten, so a second try does no harm.
        `total` uses the results of the run's current instances, so a file that an earlier try left cannot reach it.
    """,
    also_right=[
        edit({"return cents": "return str(receipt)", "sum(takings)": "sum(int(Path(p).read_text()) for p in takings)"})
    ],
    wrong={
        "no_label": edit({'@task(map_index_template="{{ shop }}")': "@task"}),
        "appends": edit(
            {"receipt.write_text(str(cents))": 'with receipt.open("a") as file:\n    print(cents, file=file)'}
        ),
        "reads_the_folder": edit(
            {"sum(takings)": 'sum(int(path.read_text()) for path in Path("scratch/receipts").glob("*/*.txt"))'}
        ),
    },
)


# Predictions


def observe(lab: Lab):
    lab.run("labelled_tills")
    [(label,)] = daglab.sql("SELECT rendered_map_index FROM task_instance WHERE task_id = 'plain' AND region_index = 0")
    return label


default_label = Prediction(
    question="`plain` has no template, and `plain[0]` gets the harbour. What label does Airflow store for it?",
    observe=observe,
    choices=[
        Choice("`harbour`", "Airflow does not label an instance with its item unless you ask.", "harbour"),
        Choice("`shop=harbour`", "An item may be large or secret, and Airflow does not guess a name.", "shop=harbour"),
        Choice("No label.", "Without a template, the web interface has only the number to show.", None),
    ],
    answer="c",
)

before_expansion = Prediction(
    question="While `list_shops` is still running, how many instances does `add_up` have?",
    observe=lambda lab: lab.run("watch_expansion").instance("list_shops").log.split()[1],
    choices=[
        Choice("None.", "Every task has an instance from the start, so that it can have a state.", "0"),
        Choice("One.", "A single instance stands in until the length of the list is known.", "1"),
        Choice("Three.", "Nobody knows the length until `list_shops` has returned.", "3"),
    ],
    answer="b",
)


def observe(lab: Lab):
    abbey, bridge = made_up_sales(DAY, 2)
    lab.given("a corrupt file that is then repaired", sales=made_up_sales(DAY, 2, corrupt=[1]))
    run = lab.run("inbox_takings", {"inbox": str(Path(abbey.path).parent)})
    Path(bridge.path).write_text(bridge.text)
    run = lab.show(daglab.clear(run, "add_up", 1))
    return [each.task_id for each in run.instances if each.try_number > 1], run.instance("report").state


after_clearing = Prediction(
    question="The next cell clears `add_up[1]` and nothing else. What runs?",
    observe=observe,
    choices=[
        Choice(
            "`add_up[1]`, and then `report`.",
            "`report` has ended, as `upstream_failed`, and only clearing it gives it another chance.",
            (["add_up"], "success"),
        ),
        Choice(
            "Every instance of `add_up`, and then `report`.",
            "Each index is cleared by itself. The others keep their state and their results.",
            (["add_up", "add_up"], "success"),
        ),
        Choice("Only `add_up[1]`.", "Airflow runs what you cleared, and no more.", (["add_up"], "upstream_failed")),
    ],
    answer="c",
)

ledger_balance = Prediction(
    question="The market's instance fails once, and succeeds on its retry. What does `balance` return?",
    observe=lambda lab: lab.run("append_to_ledger").instance("balance").return_value,
    choices=[
        Choice("500", "The first try had written its line before it failed, and the second wrote it again.", 500),
        Choice("300", "Airflow does not undo what a failed try wrote to a file.", 300),
        Choice("600", "Only the market's instance ran twice.", 600),
    ],
    answer="a",
)


# Recall

retry_count = Recall(
    question="A task has `retries=2` and ten instances. One always fails. How many tries are there in all?",
    choices=[
        Choice("10", "The one that fails is tried twice more."),
        Choice("12", "Nine instances have one try, and one has three."),
        Choice("30", "An instance that succeeded is not run again for another's failure."),
    ],
    answer="b",
)

fewer_items = Recall(
    question="A producer returned `[a, b, c]`. Cleared with its downstream, it returns `[b, c]`. What is `removed`?",
    choices=[
        Choice("Index 0, which had `a`.", "Airflow goes by the length alone. Index 0 runs again, with `b`."),
        Choice("Nothing: index 2 fails.", "An index beyond the end of the list is not run."),
        Choice("Index 2, which had `c`.", "The last position goes, and `c` is now at index 1."),
    ],
    answer="c",
)

safe_write = Recall(
    question="Which name for an instance's output file is safe when tasks are retried and cleared?",
    choices=[
        Choice("The day and the shop.", "The same item always overwrites the same file."),
        Choice("The day and the map index.", "If the list changes, that index is another shop."),
        Choice("The shop and the try number.", "Each try would leave a further file."),
    ],
    answer="a",
)
