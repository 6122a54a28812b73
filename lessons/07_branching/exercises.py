from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit

JOIN_RULE = 'trigger_rule="none_failed_min_one_success"'


def states(run, *task_ids):
    return {task_id: run.instance(task_id).state for task_id in task_ids}


def only(chosen, task_ids):
    return {task_id: "success" if task_id in chosen else "skipped" for task_id in task_ids}


# Exercise 1: repair


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    @dag(params={"orders": [40, 35]})
    def oven_plan():
        @task
        def count_loaves(params: dict) -> int:
            return sum(params["orders"])

        @task.branch
        def choose_ovens(loaves: int) -> str:
            return "two_ovens" if loaves > 100 else "one_oven"

        paths = [EmptyOperator(task_id="one_oven"), EmptyOperator(task_id="two_ovens")]
        choose_ovens(count_loaves()) >> paths

    ovens = oven_plan()


def check(lab: Lab):
    paths = ("one_oven", "two_ovens")
    for orders, chosen in (([70, 31], "two_ovens"), ([25, 25, 50], "one_oven")):
        lab.given(f"orders for {sum(orders)} loaves")
        run = lab.run("oven_plan", {"orders": orders})
        lab.suspect(
            run.graph.task("choose_ovens").kind != "branch",
            "not_a_branch",
            "`choose_ovens` is a plain task. Whatever it returns is only an XCom, and skips nothing.",
        )
        lab.suspect(
            "bool" in str(run.instance("choose_ovens").error),
            "returns_bool",
            "`choose_ovens` is a branch now, but returns True or False. A branch returns the id of a task.",
        )
        lab.suspect(
            sum(orders) == 100 and run.states("two_ovens") == ["success"],
            "boundary",
            "100 loaves still fit in one oven.",
        )
        lab.expect("the states of the two paths", states(run, *paths), only([chosen], paths))


CHOICE = '"two_ovens" if loaves > 100 else "one_oven"'
second_oven = Exercise(
    title="One oven or two",
    brief="""
        An oven holds 100 loaves. This DAG should run `two_ovens` when more than that are ordered, and `one_oven`
        otherwise. It runs both. Repair `choose_ovens`.
    """,
    solution=solution,
    starter=edit({"@task.branch": "@task", "-> str": "-> bool", CHOICE: "loaves > 100"}),
    check=check,
    hints=[
        "There are two faults: what kind of task `choose_ovens` is, and what it returns.",
        'Decorate it with `@task.branch`, and return `"two_ovens"` or `"one_oven"`.',
    ],
    why="""
        Only a branch skips its children, and it names the child to keep. Airflow has no notion of a true path and a
        false path here, so True would not tell it which one you mean.
    """,
    also_right=[edit({CHOICE: '["one_oven"] if loaves <= 100 else ["two_ovens"]'})],
    wrong={
        "not_a_branch": edit({"@task.branch": "@task"}),
        "returns_bool": edit({CHOICE: "loaves > 100"}),
        "boundary": edit({"> 100": ">= 100"}),
    },
)


# Exercise 2: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"cents": 480, "card": "4417"})
    def customer_refund():
        @task.branch
        def choose_method(params: dict) -> str:
            return "to_card" if params["card"] else "in_cash"

        @task
        def to_card(params: dict) -> str:
            if params["card"] == "0000":
                raise ValueError("the bank refused the card")
            return f"{params['cents']} to card {params['card']}"

        @task
        def in_cash(params: dict) -> str:
            return f"{params['cents']} in cash"

        @task(trigger_rule="none_failed_min_one_success")
        def receipt(card: str | None, cash: str | None) -> str:
            return f"Refunded {card or cash}"

        card, cash = to_card(), in_cash()
        choose_method() >> [card, cash]
        receipt(card, cash)

    refund = customer_refund()


def check(lab: Lab):
    for card, text in (("", "Refunded 310 in cash"), ("9052", "Refunded 310 to card 9052")):
        lab.given(f"a refund of 310 to the card {card}" if card else "a refund of 310 in cash")
        run = lab.run("customer_refund", {"cents": 310, "card": card})
        lab.suspect(
            run.states("receipt") == ["skipped"],
            "join_skipped",
            f"`receipt` was skipped: its rule, `{run.graph.task('receipt').trigger_rule}`, does not accept the "
            "path that was not taken. The rule belongs on the join itself.",
        )
        lab.suspect(
            "None" in str(run.values("receipt")),
            "none_from_skipped",
            "`receipt` runs now. But one of its two arguments comes from a skipped task, and is None.",
        )
        lab.expect("what `receipt` returned", run.values("receipt"), [text])

    lab.given("a card that the bank refuses")
    run = lab.run("customer_refund", {"cents": 310, "card": "0000"})
    lab.suspect(
        run.instance("receipt").tries,
        "runs_after_failure",
        "`receipt` ran although the refund failed. Its rule should accept a skip, but not a failure.",
    )
    lab.expect(
        "the states of `receipt` and the run", (*run.states("receipt"), run.state), ("upstream_failed", "failed")
    )


refund_receipt = Exercise(
    title="A receipt for every refund",
    brief="""
        A refund goes to the customer's card, or is paid in cash. Either way `receipt` should return a line such as
        `Refunded 480 in cash`, but it never runs. Repair it. A refund that failed must get no receipt.
    """,
    solution=solution,
    starter=edit({f"@task({JOIN_RULE})": "@task", "{card or cash}": "{card}"}),
    check=check,
    hints=[
        "`receipt` is a join, and one of its upstream tasks is always skipped.",
        f"Give it `{JOIN_RULE}`. Then think what `card` holds after a refund in cash.",
    ],
    why="""
        The rule lets the join run beside a skipped path, and still stops it after a failed one. `all_done` would
        print a receipt for money that was never paid. The skipped path's result is None, so `card or cash` picks
        the one that ran.
    """,
    also_right=[edit({"none_failed_min_one_success": "none_failed"})],
    wrong={
        "join_skipped": edit(
            {f"@task({JOIN_RULE})": "@task", "@task\ndef to_card": f"@task({JOIN_RULE})\ndef to_card"}
        ),
        "none_from_skipped": edit({"{card or cash}": "{card}"}),
        "runs_after_failure": edit({"none_failed_min_one_success": "all_done"}),
    },
)


# Exercise 3: complete


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    @dag(params={"ingredients": ["flour", "walnuts"]})
    def shelf_labels():
        @task.branch
        def has_nuts(params: dict) -> str:
            nuts = {"almonds", "hazelnuts", "walnuts"} & set(params["ingredients"])
            return "add_warning" if nuts else "print_label"

        add_warning = EmptyOperator(task_id="add_warning")
        print_label = EmptyOperator(task_id="print_label", trigger_rule="none_failed_min_one_success")

        has_nuts() >> [add_warning, print_label]
        add_warning >> print_label

    labels = shelf_labels()


def check(lab: Lab):
    steps = ("add_warning", "print_label")
    for ingredients, chosen in ((["almonds", "sugar"], steps), (["rye", "salt"], steps[1:])):
        lab.given(f"a loaf of {' and '.join(ingredients)}")
        run = lab.run("shelf_labels", {"ingredients": ingredients})
        upstream = run.graph.upstream("print_label")
        if "add_warning" not in upstream:
            lab.fail("no_order", "`print_label` does not wait for `add_warning`, so a label could go out without it.")
        lab.suspect(
            run.graph.task("print_label").trigger_rule == "all_success",
            "join_skipped",
            "`print_label` is a join now. With the default rule, a skipped `add_warning` skips it too.",
        )
        lab.suspect(
            "has_nuts" not in upstream,
            "not_a_child",
            "The branch chose `print_label`, which is not its child. All that `print_label` sees upstream is a skip.",
        )
        lab.expect("the states of the two steps", states(run, *steps), only(chosen, steps))


WIRING = "has_nuts() >> [add_warning, print_label]\nadd_warning >> print_label"
allergen_step = Exercise(
    title="An optional step",
    brief="""
        Every loaf gets `print_label`. A loaf with nuts gets `add_warning` first. The branch `has_nuts` is written:
        add the arrows, and change what else needs changing.
    """,
    solution=solution,
    starter=edit({WIRING: "has_nuts()  # and the arrows?", f", {JOIN_RULE}": ""}),
    check=check,
    hints=[
        "The shape is that of `route`, `review` and `pay` above. It has three arrows.",
        "`print_label` has two upstream tasks, and one of them may be skipped. Which rule does it need?",
    ],
    why="""
        With nuts, the branch chooses `add_warning`, and spares `print_label` because it is downstream of that.
        Without nuts it chooses `print_label`, whose rule accepts one success, the branch's, beside one skip.
    """,
    also_right=[edit({WIRING: "has_nuts() >> add_warning >> print_label", "_min_one_success": ""})],
    wrong={
        "no_order": edit({WIRING: "has_nuts() >> [add_warning, print_label]"}),
        "join_skipped": edit({f", {JOIN_RULE}": ""}),
        "not_a_child": edit({WIRING: "has_nuts() >> add_warning >> print_label"}),
    },
)


# Exercise 4: repair


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task, task_group

    @dag(params={"flour": 90_000, "butter": 4_000})
    def pay_suppliers():
        @task_group
        def settle(supplier: str):
            pay_now = EmptyOperator(task_id="pay_now")
            ask_owner = EmptyOperator(task_id="ask_owner")

            @task.branch
            def by_size(params: dict) -> str:
                return ask_owner.task_id if params[supplier] > 50_000 else pay_now.task_id

            by_size() >> [pay_now, ask_owner]

        for supplier in ["flour", "butter"]:
            settle.override(group_id=supplier)(supplier)

    payments = pay_suppliers()


def check(lab: Lab):
    paths = [f"{group}.{name}" for group in ("flour", "butter") for name in ("pay_now", "ask_owner")]
    for bills, chosen in (
        ({"flour": 700, "butter": 61_000}, ["flour.pay_now", "butter.ask_owner"]),
        ({"flour": 52_000, "butter": 900}, ["flour.ask_owner", "butter.pay_now"]),
    ):
        lab.given(f"the bills {bills}")
        run = lab.run("pay_suppliers", bills)
        branches = [run.instance(f"{group}.by_size") for group in bills]
        errors = " ".join(str(each.error) for each in branches)
        lab.suspect("'settle." in errors, "function_name", "The groups' ids are `flour` and `butter`, not `settle`.")
        lab.suspect("valid task_ids" in errors, "no_prefix", "A branch returned an id that no task has.")
        lab.suspect(
            any(
                not task_id.startswith(each.task_id.split(".")[0])
                for each in branches
                for task_id in each.followed or ()
            ),
            "one_prefix",
            "One branch chose a task of the other group. That is not its child, so it skipped both of its own.",
        )
        lab.expect("the states of the four paths", states(run, *paths), only(chosen, paths))


def returning(large, small):
    return edit({"ask_owner.task_id": large, "pay_now.task_id": small})


grouped_payment = Exercise(
    title="One group, used twice",
    brief="""
        The group `settle` is used once for each supplier, with the supplier's name as its `group_id`. A bill of
        over 50,000 cents should go to `ask_owner`, and any other to `pay_now`. Both branches fail. Repair
        `by_size`, and keep the groups' prefixes.
    """,
    solution=solution,
    starter=returning('"ask_owner"', '"pay_now"'),
    check=check,
    hints=[
        "Show `payments` in a new cell, or run it. What are the tasks' full ids?",
        "The prefix differs between the two groups, so it cannot be typed. Each operator knows its own `task_id`.",
    ],
    why="""
        The ids are `flour.pay_now`, `butter.pay_now` and so on. `pay_now.task_id` is the full id in whichever group
        the function is building, and stays right when a group is renamed or put inside another.
    """,
    also_right=[returning('f"{supplier}.ask_owner"', 'f"{supplier}.pay_now"')],
    wrong={
        "function_name": returning('"settle.ask_owner"', '"settle.pay_now"'),
        "one_prefix": returning('"flour.ask_owner"', '"flour.pay_now"'),
    },
)


# Exercise 5: write


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    @dag(params={"kilos": {"flour": 4, "butter": 25, "yeast": 9}})
    def low_stock_orders():
        @task.branch
        def find_low(params: dict) -> list[str]:
            return [f"order_{name}" for name, kilos in params["kilos"].items() if kilos < 10]

        orders = [EmptyOperator(task_id=f"order_{name}") for name in ["flour", "butter", "yeast"]]
        find_low() >> orders >> EmptyOperator(task_id="lock_store", trigger_rule="none_failed")

    stock = low_stock_orders()


def starter():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    @dag(params={"kilos": {"flour": 4, "butter": 25, "yeast": 9}})
    def low_stock_orders():
        pass  # your tasks go here

    stock = low_stock_orders()


def check(lab: Lab):
    orders = ["order_flour", "order_butter", "order_yeast"]
    for amounts in ((10, 2, 7), (30, 12, 11), (3, 40, 15)):
        kilos = dict(zip(("flour", "butter", "yeast"), amounts, strict=True))
        low = [f"order_{name}" for name in kilos if kilos[name] < 10]
        lab.given(f"the stock {kilos}")
        graph = lab.graph("low_stock_orders")
        rule = graph.task("lock_store").trigger_rule
        if not set(orders) <= set(graph.upstream("lock_store")):
            lab.fail("no_join", "`lock_store` must be directly downstream of all three orders.")
        if rule in ("all_done", "always"):
            lab.fail("runs_after_failure", f"With `{rule}`, `lock_store` would also run after a failed order.")
        run = lab.run("low_stock_orders", {"kilos": kilos})
        got = states(run, *orders)
        lab.suspect(
            len(low) > 1 and list(got.values()).count("success") == 1,
            "one_path",
            "Two things are low, and one was ordered. A branch can return a list of ids.",
        )
        lab.expect("the states of the orders", got, only(low, orders))
        lab.suspect(not low, "needs_one_success", f"Nothing was ordered, and `{rule}` does not run after three skips.")
        lab.suspect(low, "join_skipped", f"`lock_store` is a join, and `{rule}` does not accept a skipped order.")
        lab.expect("the state of `lock_store`", run.states("lock_store"), ["success"])


low_stock = Exercise(
    title="Order what is low",
    brief="""
        Write the DAG `low_stock_orders`. The param `kilos` holds the stock of flour, butter and yeast. Of the tasks
        `order_flour`, `order_butter` and `order_yeast`, run those whose stock is under 10 kilos, and skip the others.
        `lock_store` comes after all three. It runs also when nothing was ordered, but not if an order failed.
        These four can be `EmptyOperator`s.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "One branch is enough. It returns a list, which may be empty.",
        "`branch() >> list_of_tasks >> join` draws all the arrows.",
        "Look again at `record_sent` and `close_day`: which of them ran when nothing was chosen?",
    ],
    why="""
        The branch returns between none and three ids. Since none is possible, the join needs `none_failed`:
        the usual `none_failed_min_one_success` would leave the store open on a night with full shelves.
    """,
    also_right=[edit({"if kilos < 10]": "if kilos < 10] or None"})],
    wrong={
        "one_path": edit({"if kilos < 10]": "if kilos < 10][:1]"}),
        "join_skipped": edit({', trigger_rule="none_failed"': ""}),
        "needs_one_success": edit({"none_failed": "none_failed_min_one_success"}),
        "runs_after_failure": edit({"none_failed": "all_done"}),
    },
)


# Predictions


def observe(lab: Lab):
    return [each.task_id for each in lab.run("van_by_if").instances if each.task_id.startswith("book")]


plain_if = Prediction(
    question="`was_busy` returns `False`. What gets booked?",
    observe=observe,
    choices=[
        Choice("The bike.", "The `if` cannot see `False`: it ran at parse time, before the task did.", ["book_bike"]),
        Choice("The van.", "The `if` tested the placeholder, not the result, and that counts as true.", ["book_van"]),
        Choice(
            "Both.", "Python ran one arm of the `if`, so only one booking is in the DAG.", ["book_bike", "book_van"]
        ),
    ],
    answer="b",
)


def observe(lab: Lab):
    run = lab.run("restock_and_tell", {"items": 6})
    return run.instance("tell_shops").state, run.state


the_join = Prediction(
    question="Six items were sold, so the branch chooses `book_bike`. What becomes of `tell_shops`?",
    observe=observe,
    choices=[
        Choice(
            "It runs, after `book_bike`.",
            "It waits for both its upstream tasks to succeed, and `load_van` never does.",
            ("success", "success"),
        ),
        Choice(
            "It does not run, and the run fails.",
            "Nothing failed. A skip is a normal end for a task.",
            ("upstream_failed", "failed"),
        ),
        Choice(
            "It is skipped, and the run succeeds.",
            "The skip flows down the van's path and into the join.",
            ("skipped", "success"),
        ),
    ],
    answer="c",
)


def observe(lab: Lab):
    return tuple(states(lab.run("announce_prices", {"channels": []}), "record_sent", "close_day").values())


nothing_chosen = Prediction(
    question="Which of the two joins run then?",
    observe=observe,
    choices=[
        Choice(
            "Only `close_day`.",
            "All three senders are skipped. None failed, but `record_sent` also wants one success.",
            ("skipped", "success"),
        ),
        Choice("Both.", "`record_sent` needs at least one sender to succeed.", ("success", "success")),
        Choice(
            "Neither: the branch fails, since it must return an id.",
            "That is often written, and wrong. `None` is a valid choice.",
            ("upstream_failed", "upstream_failed"),
        ),
    ],
    answer="a",
)


def observe(lab: Lab):
    return tuple(states(lab.run("supplier_invoice", {"choice": "review"}), "pay", "reject").values())


spared_child = Prediction(
    question="""
        The branch returns `"review"`. Of its other children, `pay` has the rule for joins, and `reject` has
        `all_done`, which runs a task however its upstream tasks ended. Which of the two run?
    """,
    observe=observe,
    choices=[
        Choice("Neither.", "`pay` is also downstream of `review`, and a branch spares those.", ("skipped", "skipped")),
        Choice("Only `pay`.", "It lies on the chosen path. No rule saves `reject`.", ("success", "skipped")),
        Choice("Only `reject`.", "A branch skips a child directly, without asking its rule.", ("skipped", "success")),
        Choice("Both.", "A branch skips `reject` directly, without asking its rule.", ("success", "success")),
    ],
    answer="b",
)


# Recall

where_the_rule_goes = Recall(
    question="A branch leads to `a` or `b`, and both lead to `c`. Which task needs `none_failed_min_one_success`?",
    choices=[
        Choice("The branch.", "A rule says when its own task runs, and the branch runs already."),
        Choice("`a` and `b`.", "The branch skips one of them, whatever their rules."),
        Choice("`c`.", "It is the one with a skipped task upstream that should still run."),
    ],
    answer="c",
)

who_skips = Recall(
    question="A path that was not chosen is `a >> b >> c`, all with the default rule. What skips `c`?",
    choices=[
        Choice("Its own trigger rule.", "The branch skips `a` alone. `all_success` then skips `b`, and `c` in turn."),
        Choice("The branch.", "A branch skips only its children."),
        Choice("Nothing: it is left without a state.", "Every task of a finished run has a state."),
    ],
    answer="a",
)

which_id = Recall(
    question="A branch and its child `bake` are both in the group `night`. What does the branch return to choose it?",
    choices=[
        Choice('`"bake"`', "No task has that id, so the branch fails."),
        Choice('`"night.bake"`', "Ids are always full ids, even between neighbours."),
        Choice("`bake()`", "A branch names a task that is in the DAG already. It does not call it."),
    ],
    answer="b",
)
