from datetime import UTC, datetime, timedelta

import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit

EVENING = datetime(2026, 4, 13, 22, tzinfo=UTC)


def minutes(run, part) -> int:
    """How far into the run an instance, or the run itself, ended."""
    return round((part.end - run.start).total_seconds() / 60)


# Exercise 1: repair


def solution():
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import dag, task

    @dag(params={"seconds": 150, "balanced": True})
    def pay_the_wages():
        @task
        def question(params: dict) -> dict:
            return {"seconds": params["seconds"], "balanced": params["balanced"]}

        @task
        def pay() -> str:
            return "paid"

        bank_check = TriggerDagRunOperator(
            task_id="bank_check",
            trigger_dag_id="check_with_bank",
            conf=question(),
            wait_for_completion=True,
            poke_interval=10,
        )
        bank_check >> pay()

    wages = pay_the_wages()


def check(lab: Lab):
    lab.given("books that do not balance, then a check that succeeds after 65 seconds")
    lab.dag("check_with_bank")
    run = lab.run("pay_the_wages", {"seconds": 5, "balanced": False})
    lab.expect("the states of the children", [child.state for child in run.caused][:1], ["failed"])
    paid = run.instance("pay")
    lab.suspect(
        paid.tries and paid.tries[0].start < run.caused[0].end, "no_wait", "`pay` ran before the child had ended."
    )
    lab.suspect(paid.tries, "accepts_failure", "The trigger waited, but took the child's failure as good enough.")
    lab.expect("the state of `pay` after a failed check", paid.state, "upstream_failed")

    run = lab.run("pay_the_wages", {"seconds": 65, "balanced": True})
    lab.expect("the state of `pay` after a good check", run.instance("pay").state, "success")
    delay = round((run.instance("pay").tries[0].start - run.caused[0].end).total_seconds())
    if delay > 15:
        lab.fail("slow_poke", f"`pay` started {delay} seconds after the check had ended. Look more often.")


WAIT, POKE = "wait_for_completion=True,", "poke_interval=10,"
wages_after_check = Exercise(
    title="No wages from bad books",
    brief="""
        This DAG pays the wages whatever the bank says. Make `pay` run only after `check_with_bank` has succeeded, and
        at most 15 seconds after. Change only the trigger.
    """,
    solution=solution,
    starter=edit({WAIT: "", POKE: ""}),
    check=check,
    hints=[
        "The arrow to `pay` is there. But when does the trigger end?",
        "It takes `wait_for_completion`, and a `poke_interval` shorter than the default.",
    ],
    why="""
        A waiting trigger ends as its child does, so the arrow to `pay` now means "after a good check". The trigger
        learns of the end only at its next poke, so `poke_interval` is the longest delay that it adds.
    """,
    also_right=[edit({POKE: "poke_interval=15,\ndeferrable=True,"})],
    wrong={
        "no_wait": edit({WAIT: ""}),
        "accepts_failure": edit({WAIT: WAIT + '\nallowed_states=["success", "failed"],\nfailed_states=[],'}),
        "slow_poke": edit({POKE: ""}),
    },
)


# Exercise 2: repair


def solution():
    from datetime import timedelta

    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import dag, task

    @dag(params={"seconds": [1, 2, 3]}, dagrun_timeout=timedelta(minutes=30))
    def check_every_account():
        @task
        def list_checks(params: dict) -> list[dict]:
            return [{"seconds": each} for each in params["seconds"]]

        TriggerDagRunOperator.partial(
            task_id="bank_check",
            trigger_dag_id="check_with_bank",
            wait_for_completion=True,
            deferrable=True,
        ).expand(conf=list_checks())

    accounts = check_every_account()


def check(lab: Lab):
    lab.given("an Airflow with one slot, and two checks of 100 and 200 seconds")
    lab.dag("check_with_bank")
    daglab.set_pool("default_pool", 1)
    run = lab.run("check_every_account", {"seconds": [100, 200]})
    starved = any(child.states("compare") == ["scheduled"] for child in run.caused) or len(run.caused) == 1
    lab.suspect(starved, "deadlock", "A waiting trigger holds the only slot, so no child can run.")
    lab.expect("the states of the children", [child.state for child in run.caused], ["success", "success"])
    lab.suspect(run.state == "failed", "limit_too_short", "The run gave up long before its 30 minutes were over.")
    lab.expect("the states of `bank_check`", run.states("bank_check"), ["success", "success"])
    if run.end < max(child.end for child in run.caused):
        lab.fail("no_wait", "There is no deadlock now, but the parent no longer waits for its children.")

    lab.given("one check that takes 32 minutes")
    lab.dag("check_with_bank")
    run = lab.run("check_every_account", {"seconds": [1920]})
    lab.suspect(run.state == "success", "no_limit", "The wait was not cut short. `execution_timeout` cannot do that.")
    lab.expect("the run's state, and its minutes", (run.state, minutes(run, run)), ("failed", 30))


DEFER, LIMIT = "deferrable=True,", ", dagrun_timeout=timedelta(minutes=30)"
free_the_slots = Exercise(
    title="Any number of accounts",
    brief="""
        This DAG deadlocks when there are as many accounts as slots. Make it work however few slots there are. It must
        still wait for every check, and its run must fail if they have not all ended after 30 minutes.
    """,
    solution=solution,
    starter=edit({DEFER: "", LIMIT: ""}),
    check=check,
    hints=[
        "Running fewer triggers at once is not enough. With one slot, even one waiting trigger is too many.",
        "Add `deferrable` to `.partial()`, and `dagrun_timeout` to `@dag`. The second takes a `timedelta`.",
    ],
    why="""
        A deferred trigger holds no slot, so the children can run in as few as one. `max_active_tis_per_dag` would
        only make the deadlock rarer, since other DAGs' waiters take slots too. The time limit is on the run, because a
        task's own limit does not cover this wait.
    """,
    wrong={
        "deadlock": edit({DEFER: "max_active_tis_per_dag=1,"}),
        "no_wait": edit({WAIT: ""}),
        "no_limit": edit({LIMIT: "", DEFER: DEFER + "\nexecution_timeout=timedelta(minutes=30),"}),
        "limit_too_short": edit({"minutes=30": "seconds=30"}),
    },
)


# Exercise 3: repair


def solution():
    from datetime import timedelta

    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import dag

    @dag
    def morning_bake_plan():
        def last_night(date):
            return (date - timedelta(days=1)).replace(hour=22, minute=0, second=0, microsecond=0)

        ExternalTaskSensor(
            task_id="loaded",
            external_dag_id="load_the_tills",
            external_task_id="load",
            execution_date_fn=last_night,
            failed_states=["failed", "upstream_failed"],
            timeout=300,
        )

    plan = morning_bake_plan()


def check(lab: Lab):
    lab.given("a good load on 13 April, plans at 05:00 and 06:30 on the 14th; then a failed load, and a plan")
    lab.run("load_the_tills", logical_date=EVENING)
    run = lab.run("morning_bake_plan", logical_date=EVENING + timedelta(hours=7))
    lab.suspect(run.state != "success", "no_match", "The sensor did not find the load of 22:00 on the day before.")
    lab.expect("the state of `loaded` at 05:00", run.states("loaded"), ["success"])

    run = lab.run("morning_bake_plan", logical_date=EVENING + timedelta(hours=8, minutes=30))
    lab.suspect(run.state != "success", "one_gap", "That works at 05:00, but not at 06:30. Are the minutes set too?")
    lab.expect("the state of `loaded` at 06:30", run.states("loaded"), ["success"])

    lab.run("load_the_tills", {"till_is_down": True}, logical_date=EVENING + timedelta(days=1))
    run = lab.run("morning_bake_plan", logical_date=EVENING + timedelta(days=1, hours=7))
    sensor = run.instance("loaded")
    lab.suspect(sensor.state == "success", "old_load", "Last night's load failed, yet the sensor was content.")
    lab.suspect(minutes(run, sensor), "waits_on", "The load had failed, and the sensor poked on until its timeout.")
    lab.expect("its state after a failed load, and its minutes", (sensor.state, minutes(run, sensor)), ("failed", 0))


DATE_FN, FAILED = "execution_date_fn=last_night,", 'failed_states=["failed", "upstream_failed"],'
LAST_NIGHT = "return (date - timedelta(days=1)).replace(hour=22, minute=0, second=0, microsecond=0)"
last_nights_load = Exercise(
    title="Last night's load",
    brief="""
        The baking plan runs in the morning: at 05:00 on weekdays, and at 06:30 at weekends. Make its sensor wait for
        the load whose logical date is 22:00 on the day before. If that load has failed, the sensor must fail at once.
    """,
    solution=solution,
    starter=edit({DATE_FN: "", FAILED: "", f"def last_night(date):\n{LAST_NIGHT}": ""}),
    check=check,
    hints=[
        "The gap is 7 hours on some days and 8.5 on others, so one `execution_delta` cannot do it.",
        "In `execution_date_fn`, go back a day and then use `.replace(hour=22, minute=0)`.",
        "A sensor gives up early only for the states in `failed_states`.",
    ],
    why="""
        The function turns any time of the morning into the one date that the load has. `upstream_failed` is among the
        failed states because a task that never ran is as final as one that failed.
    """,
    also_right=[edit({LAST_NIGHT: "return date.replace(hour=0, minute=0) - timedelta(hours=2)"})],
    wrong={
        "no_match": edit({DATE_FN: "execution_delta=timedelta(hours=-7),"}),
        "one_gap": edit({DATE_FN: "execution_delta=timedelta(hours=7),"}),
        "waits_on": edit({FAILED: ""}),
    },
)


# Exercise 4: repair


def solution():
    from airflow.sdk import Asset, dag, task

    sacks, invoice = Asset("miller_sacks"), Asset("miller_invoice")

    @dag(params={"sacks": 10})
    def sacks_arrive():
        @task(outlets=[sacks])
        def count(params: dict, outlet_events=None) -> None:
            outlet_events[sacks].extra = {"sacks": params["sacks"]}

        count()

    @dag
    def invoice_arrives():
        @task(outlets=[invoice])
        def file_it() -> None: ...

        file_it()

    @dag(schedule=sacks & invoice)
    def check_the_invoice():
        @task
        def delivered(triggering_asset_events=None) -> int:
            return sum(event.extra["sacks"] for event in triggering_asset_events[sacks])

        delivered()

    delivery, bill, checking = sacks_arrive(), invoice_arrives(), check_the_invoice()


def check(lab: Lab):
    lab.given("deliveries of 7 and 12 sacks and an invoice; then a delivery of 4 and an invoice")
    for deliveries in ([7, 12], [4]):
        for sacks in deliveries:
            run = lab.run("sacks_arrive", {"sacks": sacks})
            lab.suspect(run.caused, "too_early", "A delivery alone started the check. It needs both assets.")
            lab.expect("the number of runs that a delivery started", len(run.caused), 0)
        run = lab.run("invoice_arrives")
        got = [child.instance("delivered").return_value for child in run.caused]
        lab.suspect(
            got in ([7], [12]), "one_event", "The run has an event for each delivery, and you read only one of them."
        )
        lab.expect("what `delivered` returned, for each run that the invoice started", got, [sum(deliveries)])


ALL = 'sum(event.extra["sacks"] for event in triggering_asset_events[sacks])'
LAST = 'triggering_asset_events[sacks][-1].extra["sacks"]'
every_delivery = Exercise(
    title="Count every delivery",
    brief="""
        The miller delivers several times, and then sends one invoice. `check_the_invoice` should run once both have
        come, and `delivered` should return all the sacks since its last run. There are two faults, both in that DAG.

        To try it, put `delivery.test()` twice and then `bill.test()` in one cell.
    """,
    solution=solution,
    starter=edit({"sacks & invoice": "sacks | invoice", ALL: LAST}),
    check=check,
    hints=[
        "Look at the schedule first: either asset, or both?",
        "`triggering_asset_events[sacks]` has an event for each delivery since the last run. Add them up.",
    ],
    why="""
        With `&`, the deliveries' events pile up until the invoice comes, and one run takes them all. The next run
        starts from none, so no sack is counted twice.
    """,
    also_right=[edit({"sacks & invoice": "[sacks, invoice]"})],
    wrong={"too_early": edit({"sacks & invoice": "sacks | invoice"}), "one_event": edit({ALL: LAST})},
)


# Exercise 5: write


def solution():
    from airflow.sdk import Asset, dag, task

    winners = Asset("target_winners")

    @dag(params={"takings": {"harbour": 7630, "market": 9480, "station": 12020}})
    def find_winners():
        @task(outlets=[winners])
        def pick(params: dict, outlet_events=None) -> None:
            shops = [shop for shop, cents in params["takings"].items() if cents > 9000]
            outlet_events[winners].extra = {"shops": shops}

        pick()

    @dag(schedule=[winners])
    def thank_winners():
        @task
        def list_shops(triggering_asset_events=None) -> list[str]:
            return [shop for event in triggering_asset_events[winners] for shop in event.extra["shops"]]

        @task
        def thank(shop: str) -> str:
            return f"Thank you, {shop}"

        thank.expand(shop=list_shops())

    finding, thanking = find_winners(), thank_winners()


def starter():
    from airflow.sdk import Asset, dag, task

    @dag(params={"takings": {"harbour": 7630, "market": 9480, "station": 12020}})
    def find_winners():
        pass  # your tasks go here

    # Write thank_winners here, and call it below.

    finding = find_winners()


def check(lab: Lab):
    for takings in ({"abbey": 9100, "bridge": 800, "canal": 15000}, {"jetty": 9001, "foundry": 9000}):
        lab.given(f"the takings {takings}")
        consumer = lab.graph("thank_winners")
        if not consumer.assets:
            lab.fail("no_schedule", "`thank_winners` is not scheduled on an asset.")
        run = lab.run("find_winners", {"takings": takings})
        outlets = {name for task in run.graph.tasks for name in task.outlets}
        lab.suspect(not outlets, "no_outlet", "No task lists the asset in `outlets`, so there was no event.")
        lab.suspect(not outlets & set(consumer.assets), "other_asset", "The two DAGs use assets with different names.")
        lab.suspect(
            any("KeyError" in str(each.error) for child in run.caused for each in child.instances),
            "no_extra",
            "The event's `extra` lacks that key. A return value does not reach it: set `outlet_events[asset].extra`.",
        )
        got = [sorted(child.values("thank")) for child in run.caused]
        want = sorted(f"Thank you, {shop}" for shop, cents in takings.items() if cents > 9000)
        lab.expect("what `thank` returned, for each run of the consumer", got, [want])


thank_the_shops = Exercise(
    title="Thank the best shops",
    brief="""
        Write two DAGs that are joined by an asset, and do not name each other.

        - `find_winners` picks the shops in `params["takings"]` that took more than 9000 cents, and sends one event.
        - `thank_winners` runs on that event. Its task `thank` has an instance for each of those shops, which returns
          a line such as `"Thank you, market"`.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "It has the shape of `collect_till_files` and `count_new_files`. Start by getting the consumer to run at all.",
        "Put the list of shops in the event: `outlet_events[asset].extra = {...}`, in a task with `outlets=[asset]`.",
        "`.expand()` cannot read events. A first task of the consumer returns the shops from all its events.",
    ],
    why="""
        The event is all that passes between the DAGs, so the list goes in its `extra`. The consumer turns its events
        into a list in one task, and maps over that, as it would over any list that is known only at run time.
    """,
    wrong={
        "no_schedule": edit({"@dag(schedule=[winners])": "@dag"}),
        "no_outlet": edit({"@task(outlets=[winners])": "@task"}),
        "other_asset": edit({"schedule=[winners]": 'schedule=[Asset("winners")]'}),
        "no_extra": edit({'outlet_events[winners].extra = {"shops": shops}': 'return {"shops": shops}'}),
    },
)


# Predictions


def observe(lab: Lab):
    lab.dag("check_with_bank")
    return lab.run("unbalanced_books").instance("allows").state


in_both_lists = Prediction(
    question='`allows` has `"failed"` among its `allowed_states`. How does it end?',
    observe=observe,
    choices=[
        Choice("It succeeds.", '`"failed"` is still in the default `failed_states`, which counts first.', "success"),
        Choice("It fails.", "The state is in both lists, and `failed_states` wins.", "failed"),
        Choice("It waits for ever.", "That happens when the child's last state is in neither list.", "running"),
    ],
    answer="b",
)


def observe(lab: Lab):
    lab.dag("check_with_bank")
    daglab.set_pool("default_pool", 2)
    return lab.run("check_both_accounts").state


two_slots = Prediction(
    question="Two slots, two waiting triggers, and two children of three seconds each. How does the parent end?",
    observe=observe,
    choices=[
        Choice("It succeeds.", "The children would need a slot, and a sleeping task does not lend its own.", "success"),
        Choice("It fails, for lack of slots.", "To Airflow a full house is no error. It only waits.", "failed"),
        Choice("It never ends.", "The triggers hold both slots until children end that cannot start.", "running"),
    ],
    answer="c",
)


def observe(lab: Lab):
    lab.dag("check_with_bank")
    return [lab.run(dag_id).state for dag_id in ("limit_in_a_slot", "limit_when_deferred")]


time_limit = Prediction(
    question="Which of the two triggers fail after five minutes?",
    observe=observe,
    choices=[
        Choice("Both.", "One would think so, but this wait lies outside the limit.", ["failed", "failed"]),
        Choice("Only the deferred one.", "It is deferred with no deadline at all.", ["success", "failed"]),
        Choice("Neither.", "The limit covers preparing the trigger, and not the wait.", ["success", "success"]),
    ],
    answer="c",
)


def observe(lab: Lab):
    lab.run("load_the_tills", logical_date=EVENING)
    run = lab.run("report_after_load", logical_date=EVENING + timedelta(minutes=1))
    return run.instance("loaded").state, minutes(run, run.instance("loaded")) >= 10


a_minute_later = Prediction(
    question="The load has succeeded by the time that the report starts. What does the sensor do?",
    observe=observe,
    choices=[
        Choice("It pokes until its timeout, and fails.", "It wants a load dated 22:01.", ("failed", True)),
        Choice("It succeeds at once.", "The load has succeeded, but for another logical date.", ("success", False)),
        Choice("It fails at once.", "For all it knows, the run that it wants is still to come.", ("failed", False)),
    ],
    answer="a",
)

three_events = Prediction(
    question="How many runs of `restock_each_event` are there?",
    observe=lambda lab: len(lab.run("upload_stock_counts").caused),
    choices=[
        Choice("One, when the producer's run ends.", "Events come from task instances, not from runs.", 1),
        Choice("Two: the later events share a run.", "That was so before Airflow 3.4, and is now a choice.", 2),
        Choice("Three.", "Each instance sends an event, and by default each event gets a run.", 3),
    ],
    answer="c",
)


def observe(lab: Lab):
    runs = [lab.run(dag_id) for dag_id in ("flour_van", "flour_van", "butter_van")]
    return sum(child.dag_id == "make_croissants" for run in runs for child in run.caused)


flour_twice = Prediction(
    question="Flour comes twice, and then butter once. How often does `make_croissants` run?",
    observe=observe,
    choices=[
        Choice("Once.", "The butter completes the condition, and that run takes every event that was waiting.", 1),
        Choice("Twice, once for each flour.", "Events are not paired off. One run takes them all.", 2),
        Choice("Three times.", "That is `|`. With `&`, flour alone starts nothing.", 3),
    ],
    answer="a",
)


# Recall

more_slots = Recall(
    question="Forty waiting triggers have deadlocked an Airflow with 32 slots. What mends that for good?",
    choices=[
        Choice("64 slots.", "Until the list has 64 items."),
        Choice("`deferrable=True`", "A deferred task holds no slot, however many there are."),
        Choice("A longer `poke_interval`.", "A trigger holds its slot between pokes too."),
    ],
    answer="b",
)

what_makes_an_event = Recall(
    question="A task with `outlets=[sales]` succeeds, but writes nothing. Does the consumer of `sales` run?",
    choices=[
        Choice("Yes.", "The event comes from the task's success. Airflow never looks at the data."),
        Choice("No, since the data has not changed.", "Airflow does not know that. An asset is only a name."),
        Choice("Only if the task set an `extra`.", "An `extra` is optional."),
    ],
    answer="a",
)

which_way = Recall(
    question="Three teams want to run a DAG whenever your sales table is new, and more will follow. What fits best?",
    choices=[
        Choice("A trigger for each team.", "You would have to change your DAG for each newcomer."),
        Choice("A sensor in each team's DAG.", "Each would have to copy your schedule, and follow when it changes."),
        Choice("An asset.", "You declare it once, and anybody can schedule a DAG on it."),
    ],
    answer="c",
)
