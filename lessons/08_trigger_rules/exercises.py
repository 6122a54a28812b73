import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-14"  # not among the course's files, so that no answer can know what it holds


def states(run, *task_ids):
    return {task_id: run.instance(task_id).state for task_id in task_ids}


# Exercise 1: repair


def solution():
    from airflow.sdk import dag, task

    @dag(params={"down": ["mill"]})
    def flour_price():
        @task
        def ask(source: str, params: dict | None = None) -> str:
            if source in params["down"]:
                raise ConnectionError(f"{source} does not answer")
            return source

        @task(trigger_rule="all_failed")
        def use_yesterdays() -> str:
            return "yesterday"

        @task(trigger_rule="one_success")
        def set_prices() -> str:
            return "prices set"

        sources = [ask.override(task_id=f"ask_{name}")(name) for name in ["mill", "exchange"]]
        fallback = use_yesterdays()
        sources >> fallback
        [*sources, fallback] >> set_prices()

    pricing = flour_price()


def check(lab: Lab):
    for case, down, fallback in (
        ("only the exchange answers", ["mill"], "skipped"),
        ("neither source answers", ["mill", "exchange"], "success"),
        ("both sources answer", [], "skipped"),
    ):
        lab.given(case)
        run = lab.run("flour_price", {"down": down})
        rule = run.graph.task("set_prices").trigger_rule
        if rule in ("always", "one_done"):
            lab.fail("does_not_wait", f"With `{rule}`, `set_prices` can start before any source has answered.")
        lab.suspect(
            fallback == "skipped" and run.states("use_yesterdays") == ["success"],
            "eager_fallback",
            "`use_yesterdays` ran although a source answered. It is for the night when all of them fail.",
        )
        lab.suspect(
            run.states("use_yesterdays") == [fallback],
            "strict_join",
            f"The fallback is right. But `set_prices` has `{rule}`, and needs a rule that one success satisfies, "
            "beside both failures and skips.",
        )
        want = {"use_yesterdays": fallback, "set_prices": "success"}
        lab.expect("the states of the last two tasks", states(run, *want), want)


price_fallback = Exercise(
    title="A fallback",
    brief="""
        Two sources know today's price of flour, and either may be down. `use_yesterdays` should run only when both
        failed, and be skipped otherwise. `set_prices` should run once any of the three has succeeded. Give those two
        tasks their rules, with the table's help.
    """,
    solution=solution,
    starter=edit({'(trigger_rule="all_failed")': "", '(trigger_rule="one_success")': ""}),
    check=check,
    hints=[
        'For the fallback, find the row that runs under "failed" but not under "success, failed".',
        'Try a rule for `set_prices` with `daglab.try_rule("...", ["failed", "success", "skipped"])`.',
    ],
    why="""
        `all_failed` is skipped as soon as one source succeeds. `set_prices` then has a success, a skip and perhaps a
        failure upstream. The rules for joins stop at the failure, and `all_done_min_one_success` at the skip.
        `one_success` accepts both, and here it is welcome that it does not wait.
    """,
    wrong={
        "eager_fallback": edit({"all_failed": "one_failed"}),
        "strict_join": edit({'"one_success"': '"all_done_min_one_success"'}),
        "does_not_wait": edit({'"one_success"': '"always"'}),
    },
)


# Exercise 2: repair


def solution():
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import dag, task

    @dag(params={"prices": ["190", "4.80"]})
    def update_tills():
        @task
        def send_prices(params: dict) -> list[int]:
            return [int(cents) for cents in params["prices"]]

        lock = EmptyOperator(task_id="lock_tills")
        unlock = EmptyOperator(task_id="unlock_tills").as_teardown(setups=lock)
        lock >> send_prices() >> unlock

    updating = update_tills()


def check(lab: Lab):
    for prices, outcome in ((["220", "n/a"], "failed"), (["220", "310"], "success")):
        lab.given(f"the prices {prices}")
        run = lab.run("update_tills", {"prices": prices})
        if "send_prices" not in run.graph.upstream("unlock_tills"):
            lab.fail("no_order", "`unlock_tills` must stay directly downstream of `send_prices`.")
        lab.suspect(
            run.states("unlock_tills") != ["success"],
            "left_locked",
            "The tills stay locked. `unlock_tills` must run after a failure too.",
        )
        lab.suspect(
            outcome == "failed" and run.state == "success",
            "green_run",
            "`send_prices` failed and the run is green: no leaf that counts is `failed` or `upstream_failed`.",
        )
        lab.expect(
            "the states of `send_prices`, `unlock_tills` and the run",
            (*run.states("send_prices"), *run.states("unlock_tills"), run.state),
            (outcome, "success", outcome),
        )


TEARDOWN = ").as_teardown(setups=lock)"
ALL_DONE = edit({TEARDOWN: ', trigger_rule="all_done")'})
CHAIN = "lock >> send_prices() >> unlock"
WATCHED = """
    @task(trigger_rule="one_failed")
    def watcher():
        raise RuntimeError("a task failed")

    sent = send_prices()
    lock >> sent >> unlock
    {} >> watcher()
"""
honest_run = Exercise(
    title="A run that tells the truth",
    brief="""
        The tills are locked while they get new prices, and `unlock_tills` must run whatever happens. It does, but a
        night on which `send_prices` failed shows as a success. Make that run fail.
    """,
    solution=solution,
    starter=ALL_DONE,
    check=check,
    hints=[
        "Which task is the leaf, and how does it end on a bad night?",
        "Make `unlock_tills` the teardown of `lock_tills`, in place of its rule. A watcher would work too.",
    ],
    why="""
        A teardown runs after a failure, as `all_done` does, but does not count towards the run's state. The task
        before it, `send_prices`, decides instead.
    """,
    also_right=[edit({CHAIN: WATCHED.format("[lock, sent, unlock]")}, of=ALL_DONE)],
    wrong={
        "left_locked": edit({TEARDOWN: ")"}),
        "green_run": edit({CHAIN: WATCHED.format("unlock")}, of=ALL_DONE),
    },
)


# Exercise 3: complete


def solution():
    from pathlib import Path

    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-04"})
    def league_table():
        @task.short_circuit(ignore_downstream_trigger_rules=False)
        def enough_shops(params: dict) -> bool:
            folder = Path(Variable.get("data_dir", default="data"), "sales", params["day"])
            return len(list(folder.glob("*.csv"))) >= 2

        rank = EmptyOperator(task_id="rank_shops")
        publish = EmptyOperator(task_id="publish")
        sign_off = EmptyOperator(task_id="sign_off", trigger_rule="none_failed")
        enough_shops() >> rank >> publish >> sign_off

    league = league_table()


def check(lab: Lab):
    for shops, work in ((1, "skipped"), (2, "success"), (0, "skipped")):
        lab.given(f"a day with files from {shops} of the shops", sales=made_up_sales(DAY, shops))
        run = lab.run("league_table", {"day": DAY})
        if "publish" not in run.graph.upstream("sign_off"):
            lab.fail("no_order", "`sign_off` must stay directly downstream of `publish`.")
        lab.suspect(
            run.graph.task("enough_shops").kind == "task" and run.states("rank_shops") != [work],
            "plain_task",
            "`enough_shops` is a plain task, so what it returns stops nothing.",
        )
        lab.suspect(
            "sign_off" in run.instance("enough_shops").skipped,
            "skips_everything",
            "The short circuit skipped `sign_off` itself, without asking its rule. That is its default.",
        )
        lab.suspect(
            run.states("sign_off") == ["skipped"],
            "default_rule",
            "The short circuit leaves `sign_off` to its rule now, and that rule does not accept a skipped `publish`.",
        )
        want = {"rank_shops": work, "publish": work, "sign_off": "success"}
        lab.expect("the states of the three tasks", states(run, *want), want)


CIRCUIT, RULE = "@task.short_circuit(ignore_downstream_trigger_rules=False)", ', trigger_rule="none_failed"'
quiet_night = Exercise(
    title="Stop, but sign off",
    brief="""
        A league table of one shop is no use. When `enough_shops` finds fewer than two files, `rank_shops` and
        `publish` should be skipped. `sign_off` should run either way. Keep the arrows as they are.
    """,
    solution=solution,
    starter=edit({CIRCUIT: "@task", RULE: ""}),
    check=check,
    hints=[
        "Make `enough_shops` a short circuit, and see what becomes of `sign_off`.",
        "Two things must hold: the short circuit leaves `sign_off` to its rule, and that rule accepts a skip.",
    ],
    why="""
        `ignore_downstream_trigger_rules=False` makes the short circuit skip `rank_shops` alone. The default rule
        carries the skip to `publish`, and `none_failed` ends it there. Neither change is enough without the other.
    """,
    also_right=[edit({CIRCUIT: "@task.short_circuit", f"{RULE})": ").as_teardown()"})],
    wrong={
        "plain_task": edit({CIRCUIT: "@task"}),
        "skips_everything": edit({CIRCUIT: "@task.short_circuit"}),
        "default_rule": edit({RULE: ""}),
    },
)


# Exercise 4: write


def solution():
    from collections.abc import Sequence

    from airflow.sdk import dag, task, task_group

    @dag(params={"orders": [12, 60, 5]})
    def wholesale_orders():
        @task
        def list_orders(params: dict) -> list[int]:
            return params["orders"]

        @task.branch
        def by_size(loaves: int) -> str:
            return "order.deliver" if loaves >= 20 else "order.collect"

        @task
        def deliver(loaves: int) -> int:
            return loaves

        @task
        def collect(loaves: int) -> int:
            return loaves

        @task(trigger_rule="none_failed")
        def van_load(delivered: Sequence[int]) -> int:
            return sum(delivered)

        @task_group
        def order(loaves: int):
            delivered = deliver(loaves)
            by_size(loaves) >> [delivered, collect(loaves)]
            return delivered

        van_load(order.expand(loaves=list_orders()))

    wholesale = wholesale_orders()


def starter():
    from collections.abc import Sequence

    from airflow.sdk import dag, task, task_group

    @dag(params={"orders": [12, 60, 5]})
    def wholesale_orders():
        pass  # your tasks go here

    wholesale = wholesale_orders()


def check(lab: Lab):
    for orders in ([20, 7, 45], [19]):
        lab.given(f"the orders {orders}")
        if not any(group.kind == "mapped" for group in lab.graph("wholesale_orders").groups):
            lab.fail("no_lanes", "The DAG has no mapped group, so an order has no `deliver` and `collect` of its own.")
        run = lab.run("wholesale_orders", {"orders": orders})
        lab.suspect(
            any("valid task_ids" in str(each.error) for each in run.instances),
            "no_prefix",
            "The branch returned an id that no task has. In the group `order`, ids begin with `order.`.",
        )
        large, small = [each for each in orders if each >= 20], [each for each in orders if each < 20]
        lab.expect("what `order.deliver` returned", run.values("order.deliver"), large)
        lab.expect("what `order.collect` returned", run.values("order.collect"), small)
        lab.suspect(
            run.states("van_load") == ["skipped"],
            "reducer_skipped" if large else "needs_one_success",
            f"`van_load` was skipped: `{run.graph.task('van_load').trigger_rule}` does not run it when "
            f"{'some' if large else 'all'} instances of `order.deliver` are skipped.",
        )
        lab.expect("what `van_load` returned", run.values("van_load"), [sum(large)])


order_lanes = Exercise(
    title="Deliver or collect",
    brief="""
        Write the DAG `wholesale_orders`. The param `orders` lists the loaves in each order. Give each order a lane in
        a group `order`. In it, `deliver` runs for 20 loaves or more and `collect` for fewer, and each returns its
        number of loaves. After the group, `van_load` returns the total to deliver, which may be 0.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "`sort_each_file` above has the shape. A task must return the param before you can expand over it.",
        'The branch goes inside the group, and returns `"order.deliver"` or `"order.collect"`.',
        "Let the group return the result of `deliver`. Which rule runs `van_load` even if every lane skipped that?",
    ],
    why="""
        The group gives each order its own branch and children. `van_load` gets the results of the instances that
        ran, and `none_failed` runs it even when there are none.
    """,
    also_right=[
        edit(
            {
                "by_size(loaves) >> [delivered, collect(loaves)]": """
                    collected = collect(loaves)
                    by_size(loaves, delivered.operator.task_id, collected.operator.task_id) >> [delivered, collected]
                """,
                "by_size(loaves: int)": "by_size(loaves: int, large: str, small: str)",
                '"order.deliver"': "large",
                '"order.collect"': "small",
            }
        )
    ],
    wrong={
        "no_lanes": edit({"order.expand(loaves=list_orders())": "order(list_orders())"}),
        "no_prefix": edit({'"order.deliver"': '"deliver"', '"order.collect"': '"collect"'}),
        "reducer_skipped": edit({'(trigger_rule="none_failed")': ""}),
        "needs_one_success": edit({"none_failed": "none_failed_min_one_success"}),
    },
)


# Predictions


def observe(lab: Lab):
    run = daglab.try_rule("one_success", ["success", "success", "failed"])
    tries = run.instance("task").tries
    return sum(each.end <= tries[0].start for each in run.instances if each.task_id != "task") if tries else None


does_it_wait = Prediction(
    question="""
        A task has the rule `one_success`. Its three upstream tasks end after one, two and three minutes: a success,
        a success and a failure. When does it start?
    """,
    observe=observe,
    choices=[
        Choice("After one minute.", "One success is all it asks for, so it does not wait for the others.", 1),
        Choice("After three minutes.", "`all_done` would wait that long. This rule is met earlier.", 3),
        Choice("Never, because of the failure.", "By then it has run already, and it would not mind anyway.", None),
    ],
    answer="a",
)


def observe(lab: Lab):
    run = lab.run("load_then_tidy")
    return run.instance("tidy_up").state, run.state


green_run = Prediction(
    question="`load` fails. What becomes of `tidy_up`, and of the run?",
    observe=observe,
    choices=[
        Choice(
            "`tidy_up` runs, and the run fails.",
            "A failed task fails the run only if the failure reaches the end of the DAG.",
            ("success", "failed"),
        ),
        Choice(
            "`tidy_up` runs, and the run succeeds.",
            "Airflow judges a run by its last tasks, and `tidy_up` succeeded.",
            ("success", "success"),
        ),
        Choice(
            "`tidy_up` does not run, and the run fails.",
            "`report` ends as `upstream_failed`, and for `all_done` that is done.",
            ("upstream_failed", "failed"),
        ),
    ],
    answer="b",
)


def observe(lab: Lab):
    return tuple(states(lab.run("stop_if_no_files", {"day": "2026-03-08"}), "tidy_up", "unlock_tills").values())


short_circuited = Prediction(
    question="On Sunday `find_shops` returns an empty list. Do `tidy_up`, with `all_done`, and the teardown run?",
    observe=observe,
    choices=[
        Choice("Both run.", "By the table `tidy_up` would. But its rule is never asked.", ("success", "success")),
        Choice("Neither runs.", "A short circuit makes one exception, for teardowns.", ("skipped", "skipped")),
        Choice(
            "Only the teardown runs.",
            "A short circuit skips all that is below it, whatever the rules, except teardowns.",
            ("skipped", "success"),
        ),
    ],
    answer="c",
)

mapped_branch = Prediction(
    question='Both quantities are good, so both instances of `inspect` return `"load"`. What becomes of `quarantine`?',
    observe=lambda lab: lab.run("mapped_branch_alone").states("quarantine"),
    choices=[
        Choice("It is skipped.", "An unmapped branch would skip it. A mapped one does not.", ["skipped"]),
        Choice("It runs.", "A mapped branch does not skip children that are not mapped with it.", ["success"]),
        Choice("It gets two skipped instances.", "Being mapped is not passed on.", ["skipped", "skipped"]),
    ],
    answer="b",
)


# Recall

alert_rule = Recall(
    question="An alert should go out as soon as any of five loads fails. Which rule does it need?",
    choices=[
        Choice("`one_failed`", "It fires at the first failure, and is skipped if there is none."),
        Choice("`all_failed`", "One successful load would skip the alert."),
        Choice("`all_done`", "It waits for all five, and alerts on good nights too."),
    ],
    answer="a",
)

which_tool = Recall(
    question="With no new data, the ten tasks after a check should all be skipped, whatever their rules. What fits?",
    choices=[
        Choice("`@task.skip_if` on the first of them.", "The skip would end at the first rule that accepts one."),
        Choice("A branch that returns `None`.", "It skips its children, and leaves the rest to their rules."),
        Choice("A short circuit.", "By default it skips everything below it, except teardowns."),
    ],
    answer="c",
)

run_state = Recall(
    question="In `load >> alert`, `alert` has the rule `one_failed`. `load` fails and the alert is sent. The run is:",
    choices=[
        Choice("failed, because `load` failed.", "`load` is not a leaf, so its state does not count."),
        Choice("a success.", "The only leaf succeeded. To turn the run red, `alert` must fail, as a watcher does."),
    ],
    answer="b",
)
