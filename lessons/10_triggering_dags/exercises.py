from pathlib import Path

import daglab
from daglab.exercises import Choice, Exercise, Lab, Prediction, Recall, edit, made_up_sales

DAY = "2026-04-28"  # not among the course's files, so that no answer can know what it holds


def posted(run) -> list[str]:
    """The entries that the runs started by this one wrote in the ledger."""
    return sorted(entry for child in run.caused if child.dag_id == "post_to_ledger" for entry in child.values("post"))


def errors(run) -> str:
    return " ".join(str(each.error) for each in run.instances if each.error)


# Exercise 1: repair


def solution():
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import dag, task

    @dag(params={"day": "2026-03-02", "refunds": [430, 190]})
    def post_refunds():
        @task
        def add_up(params: dict) -> int:
            return -sum(params["refunds"])

        total = add_up()
        total >> TriggerDagRunOperator(
            task_id="send_to_ledger",
            trigger_dag_id="post_to_ledger",
            conf={"day": "{{ params.day }}", "cents": total},
        )

    refunds = post_refunds()


def check(lab: Lab):
    for day, refunds in ((DAY, [220, 310, 480]), ("2026-04-29", [280])):
        lab.given(f"the refunds {refunds} on {day}")
        lab.dag("post_to_ledger")
        run = lab.run("post_refunds", {"day": day, "refunds": refunds})
        lab.suspect(
            "not of type" in errors(run),
            "number_as_text",
            "`cents` reaches the ledger as text. Whatever is inside a template, text comes out.",
        )
        lab.suspect("JSON" in errors(run), "dict_as_text", "The conf as a whole is text, and that text is not JSON.")
        lab.suspect(
            "unknown" in str(posted(run)),
            "wrong_key",
            "The ledger used its default day. Compare the keys of your conf with its params.",
        )
        lab.expect("what the ledger posted", posted(run), [f"{day}, all shops: {-sum(refunds) / 100:.2f}"])


CONF = '{"day": "{{ params.day }}", "cents": total}'
AS_TEXT = '"cents": "{{ ti.xcom_pull(task_ids=\'add_up\') }}"'
post_the_refunds = Exercise(
    title="Post the refunds",
    brief="""
        This DAG should post a day's refunds to `post_to_ledger`, as one negative entry for that day. Its conf has two
        faults. One fails the trigger, and the other fails nothing.
    """,
    solution=solution,
    starter=edit({'"cents": total': AS_TEXT, '"day": "{{': '"date": "{{'}),
    check=check,
    hints=[
        "Run `refunds.test()` in a new cell, and read the error. Once that is mended, read what the ledger posted.",
        "`total` can stand in the conf as it is. And the ledger's params are `day`, `shop` and `cents`.",
    ],
    why="""
        A task's result keeps its type on the way into the conf, and a template does not. The day is text anyway, so a
        template suits it. A conf key that matches no param is accepted, and the param keeps its default.
    """,
    also_right=[
        edit(
            {
                '"cents": total': AS_TEXT,
                "[430, 190]}": "[430, 190]}, render_template_as_native_obj=True",
            }
        )
    ],
    wrong={
        "number_as_text": edit({'"cents": total': AS_TEXT.replace(" }}", " | int }}")}),
        "dict_as_text": edit({CONF: "\"{{ dict(day=params.day, cents=ti.xcom_pull(task_ids='add_up')) }}\""}),
        "wrong_key": edit({'"day": "{{': '"date": "{{'}),
    },
)


# Exercise 2: complete


def solution():
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import dag

    @dag(params={"day": "2026-03-02"})
    def post_daily_rent():
        TriggerDagRunOperator(
            task_id="send_to_ledger",
            trigger_dag_id="post_to_ledger",
            conf={"day": "{{ params.day }}", "cents": -9000},
            trigger_run_id="rent_{{ params.day }}",
            skip_when_already_exists=True,
        )

    rent = post_daily_rent()


def check(lab: Lab):
    lab.given(f"runs with no logical date: two for {DAY}, then one for the next day")
    lab.dag("post_to_ledger")
    first = lab.run("post_daily_rent", {"day": DAY}, logical_date=None)
    lab.suspect("undefined" in errors(first), "no_date", "This run has no logical date. Use the param `day`.")
    lab.expect("what the first run posted", posted(first), [f"{DAY}, all shops: -90.00"])

    again = lab.run("post_daily_rent", {"day": DAY}, logical_date=None)
    lab.suspect(
        any(child.run_id == first.caused[0].run_id for child in again.caused),
        "reset",
        "A reset runs the child's tasks again, so the rent is posted again.",
    )
    lab.suspect(again.caused, "new_run", "The second child has a new run id and a new date, so Airflow sees no clash.")
    lab.suspect(again.state == "failed", "clash_fails", "The clash is noticed. Now make it a skip, not a failure.")
    lab.expect("what the second run posted, and its state", (posted(again), again.state), ([], "success"))

    later = lab.run("post_daily_rent", {"day": "2026-04-29"}, logical_date=None)
    lab.suspect(not later.caused, "same_every_day", "The next day clashes too. The day must be part of the run id.")
    lab.expect("what the next day's run posted", posted(later), ["2026-04-29, all shops: -90.00"])


RUN_ID = 'trigger_run_id="rent_{{ params.day }}",'
SKIP = "skip_when_already_exists=True,"
once_a_day = Exercise(
    title="Pay the rent once",
    brief="""
        This DAG posts a day's rent. Make it safe to run again: a second run for the same `day` must post nothing,
        and must still succeed. Its runs may have no logical date.

        To try it, call `rent.test()` twice in one cell.
    """,
    solution=solution,
    starter=edit({RUN_ID: "", SKIP: ""}),
    check=check,
    hints=[
        "It takes two arguments: one that makes the two children clash, and one that says what to do about a clash.",
        "`trigger_run_id` may be a template. Put `params.day` in it.",
    ],
    why="""
        The run id names the work, so Airflow's own rule that run ids are unique keeps out the second entry. A fixed
        `logical_date` would do that too, but it would also clash with any other parent's entry for that day.
    """,
    also_right=[edit({RUN_ID: 'logical_date="{{ params.day }}",'})],
    wrong={
        "no_date": edit({"rent_{{ params.day }}": "rent_{{ ds }}"}),
        "new_run": edit({RUN_ID: ""}),
        "clash_fails": edit({SKIP: ""}),
        "reset": edit({SKIP: "reset_dag_run=True,"}),
        "same_every_day": edit({"rent_{{ params.day }}": "rent"}),
    },
)


# Exercise 3: complete


def solution():
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import dag, task

    @dag(params={"till": 7630, "counted": 7630})
    def bank_the_cash():
        @task
        def entry(params: dict) -> dict:
            return {"day": "2026-03-02", "shop": "harbour", "cents": params["counted"]}

        @task
        def compare(params: dict) -> None:
            if params["counted"] != params["till"]:
                raise ValueError("the cash does not match the till")

        compare() >> TriggerDagRunOperator(
            task_id="send_to_ledger", trigger_dag_id="post_to_ledger", conf=entry(), fail_when_dag_is_paused=True
        )

    cash = bank_the_cash()


def check(lab: Lab):
    lab.given("cash that matches the till, then cash that does not, then a paused ledger")
    lab.dag("post_to_ledger")
    run = lab.run("bank_the_cash", {"till": 5120, "counted": 5120})
    lab.suspect(not run.caused and not errors(run), "no_trigger", "No task triggers `post_to_ledger`.")
    lab.expect("what was posted when the cash matched", posted(run), ["2026-03-02, harbour: 51.20"])

    run = lab.run("bank_the_cash", {"till": 5120, "counted": 4000})
    lab.suspect(
        run.caused,
        "not_after_compare",
        "The wrong figure was posted. A failed parent does not take back its child: put the trigger after `compare`.",
    )
    lab.expect("what was posted when the cash did not match", posted(run), [])

    daglab.pause("post_to_ledger")
    run = lab.run("bank_the_cash", {"till": 300, "counted": 300})
    lab.suspect(run.caused, "left_queued", "The ledger is paused, and its run was left queued with nobody told.")
    lab.expect("the run's state and its number of children, ledger paused", (run.state, len(run.caused)), ("failed", 0))


TRIGGER = """
    compare() >> TriggerDagRunOperator(
        task_id="send_to_ledger", trigger_dag_id="post_to_ledger", conf=entry(), fail_when_dag_is_paused=True
    )
"""
checked_and_on_time = Exercise(
    title="Checked, and on time",
    brief="""
        Add a task that triggers `post_to_ledger` with the result of `entry` as its conf. Nothing may be posted if
        `compare` fails. If the ledger is paused, this run must fail and leave no run queued.
    """,
    solution=solution,
    starter=edit({TRIGGER: "entry()\ncompare()\n# Add the trigger."}),
    check=check,
    hints=[
        "The trigger needs two upstream tasks. The conf draws one arrow, and you draw the other with `>>`.",
        "The argument for the paused ledger is `fail_when_dag_is_paused`.",
    ],
    why="""
        Once it is made, the child's run goes its own way. So every check must be upstream of the trigger, even one
        that passes it no value. `fail_when_dag_is_paused` is looked at before the run is made.
    """,
    wrong={
        "no_trigger": edit({TRIGGER: "entry() >> compare()"}),
        "not_after_compare": edit({"compare() >> Trigger": "compare()\nTrigger"}),
        "left_queued": edit({", fail_when_dag_is_paused=True": ""}),
    },
)


# Exercise 4: write


def solution():
    import csv
    from pathlib import Path

    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def post_each_shop():
        @task
        def list_entries(params: dict) -> list[dict]:
            day, entries = params["day"], []
            for path in sorted(Path(Variable.get("data_dir", default="data"), "sales", day).glob("*.csv")):
                rows = csv.DictReader(path.read_text().splitlines())
                cents = sum(int(row["quantity"]) * int(row["unit_cents"]) for row in rows)
                conf = {"day": day, "shop": path.stem, "cents": cents}
                entries.append({"conf": conf, "trigger_run_id": f"takings_{day}_{path.stem}"})
            return entries

        TriggerDagRunOperator.partial(
            task_id="send_to_ledger", trigger_dag_id="post_to_ledger", skip_when_already_exists=True
        ).expand_kwargs(list_entries())

    by_shop = post_each_shop()


def starter():
    import csv
    from pathlib import Path

    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import Variable, dag, task

    @dag(params={"day": "2026-03-02"})
    def post_each_shop():
        pass  # your tasks go here

    by_shop = post_each_shop()


def entries(files) -> list[str]:
    return [f"{file.day}, {file.shop}: {file.cents / 100:.2f}" for file in files]


def check(lab: Lab):
    late, *on_time = made_up_sales(DAY, 3)
    next_day = made_up_sales("2026-04-29", [on_time[0].shop])
    lab.given("a day with 2 files, run again after a third has come; then the next day", sales=[*on_time, *next_day])
    lab.dag("post_to_ledger")
    run = lab.run("post_each_shop", {"day": DAY})
    lab.suspect(len(run.caused) == 1, "one_run", "Only one child was made. Each shop needs a run, with its own id.")
    lab.expect("what the first run posted", posted(run), entries(on_time))

    Path(late.path).write_text(late.text, encoding="utf-8")
    run = lab.run("post_each_shop", {"day": DAY})
    lab.suspect(len(run.caused) == 3, "posted_twice", "The shops that had been posted were posted again.")
    lab.suspect(run.state == "failed", "clash_fails", "A shop that has been posted should be skipped, not fail.")
    lab.expect("what the second run posted, and its state", (posted(run), run.state), (entries([late]), "success"))

    run = lab.run("post_each_shop", {"day": "2026-04-29"})
    lab.suspect(not run.caused, "same_every_day", "The next day's entry was skipped. Put the day in the run id too.")
    lab.expect("what the next day's run posted", posted(run), entries(next_day))


ID = "takings_{day}_{path.stem}"
entry_per_shop = Exercise(
    title="An entry for each shop",
    brief="""
        The accounts team now wants an entry for each shop. Write the DAG `post_each_shop`. For each file of the run's
        `day`, it triggers `post_to_ledger` with the `day`, the `shop` and its takings in `cents`.

        Files can be late, so the DAG may run again for the same day. It must then post only the shops that are new,
        and succeed.
    """,
    solution=solution,
    starter=starter,
    check=check,
    hints=[
        "Each instance of the trigger needs two arguments of its own: `conf` and `trigger_run_id`.",
        'Let a task return a list of `{"conf": {...}, "trigger_run_id": "..."}`, and use `.expand_kwargs()`.',
        "Build the run id from the day and the shop. `skip_when_already_exists` goes in `.partial()`.",
    ],
    why="""
        The day and the shop together name one piece of work, so they make the run id. The map index would not do: a
        late file shifts the others. `.expand_kwargs()` keeps each id with its conf, where `.expand()` with two lists
        would make every combination.
    """,
    wrong={
        "one_run": edit({ID: "takings_{day}"}),
        "posted_twice": edit({f', "trigger_run_id": f"{ID}"': ""}),
        "same_every_day": edit({ID: "takings_{path.stem}"}),
    },
)


# Predictions


def observe(lab: Lab):
    lab.dag("post_to_ledger")
    run = lab.run("close_the_day", {"day": "2026-03-08"})
    return run.instance("send_to_ledger").state, run.state


child_fails = Prediction(
    question="The child's run fails. What becomes of `send_to_ledger`, and of the parent's run?",
    observe=observe,
    choices=[
        Choice("Both succeed.", "The trigger has ended before the child begins.", ("success", "success")),
        Choice("Both fail.", "That takes a trigger that waits. By default it does not.", ("failed", "failed")),
        Choice(
            "The task succeeds, and the run fails.",
            "A run is judged by its own tasks alone, and not by its children.",
            ("success", "failed"),
        ),
    ],
    answer="a",
)


def observe(lab: Lab):
    lab.dag("post_to_ledger")
    return [child.state for child in lab.run("conf_mistakes").caused if child.cause.task_id == "wrong_key"]


wrong_key = Prediction(
    question="`wrong_key` sends `date`, but the ledger's param is called `day`. What happens?",
    observe=observe,
    choices=[
        Choice("The trigger fails, and makes no run.", "Airflow checks known params, and lets other keys by.", []),
        Choice("The child's run fails.", "The child has a default for `day`, so it lacks nothing.", ["failed"]),
        Choice("The child's run succeeds.", "`date` is ignored, and `day` keeps its default.", ["success"]),
    ],
    answer="c",
)


def observe(lab: Lab):
    lab.dag("post_to_ledger")
    first, second = lab.run("close_the_day"), lab.run("close_the_day")
    return second.instance("send_to_ledger").state, len(posted(first) + posted(second))


twice = Prediction(
    question="Both runs send the same conf. What does the second trigger do?",
    observe=observe,
    choices=[
        Choice("It fails: that run exists.", "Many guides say so, but it takes a fixed id or date.", ("failed", 1)),
        Choice("It succeeds, and Monday is posted twice.", "Airflow does not compare confs.", ("success", 2)),
        Choice("It is skipped.", "Only on request, and only if the run id or the date is taken.", ("skipped", 1)),
    ],
    answer="b",
)


def observe(lab: Lab):
    lab.dag("post_to_ledger")
    lab.run("correct_the_ledger", {"cents": 10000})
    return [entry.split()[-1] for entry in posted(lab.run("correct_the_ledger", {"cents": 25000}))]


after_reset = Prediction(
    question="What does the ledger post the second time?",
    observe=observe,
    choices=[
        Choice("250.00", "That would need a new run. A reset clears the tasks of the old one.", ["250.00"]),
        Choice("Nothing.", "That is `skip_when_already_exists`. A reset does run the tasks again.", []),
        Choice("100.00", "It is the same run as before, with the conf that it was made with.", ["100.00"]),
    ],
    answer="c",
)


def observe(lab: Lab):
    daglab.pause(lab.dag("post_to_ledger"))
    run = lab.run("close_the_day")
    return run.state, [child.state for child in run.caused]


paused = Prediction(
    question="What happens when `close_the_day` triggers the paused ledger?",
    observe=observe,
    choices=[
        Choice(
            "The parent succeeds, and the child's run waits.",
            "Making a run is allowed. Only running it is not.",
            ("success", ["queued"]),
        ),
        Choice("The parent fails.", "Only if you ask for that.", ("failed", [])),
        Choice("The child runs all the same.", "A pause holds for triggered runs too.", ("success", ["success"])),
    ],
    answer="a",
)


# Recall

arrow_out = Recall(
    question="A parent has `send_to_ledger >> print_receipt`. What is certain when `print_receipt` starts?",
    choices=[
        Choice("The entry is in the ledger.", "The trigger does not wait for the child."),
        Choice("The ledger's run exists.", "It may be queued, running or failed."),
        Choice("The ledger's run has started.", "It may stay queued for days, if the ledger is paused."),
    ],
    answer="b",
)

who_started = Recall(
    question="How can a child's task tell that another DAG, and not a person, started its run?",
    choices=[
        Choice("By the run type.", "It is `operator_triggered`."),
        Choice("By the start of the run id.", "That is `manual__` in both cases, unless somebody chose an id."),
        Choice("By the logical date.", "Both can have any date, or none."),
    ],
    answer="a",
)

split_or_group = Recall(
    question="Which is a good reason to move some tasks into a DAG of their own?",
    choices=[
        Choice("The picture is crowded.", "A task group tidies it, and keeps the arrows, results and failures."),
        Choice("They should run side by side.", "Tasks with no arrow between them do that within one DAG."),
        Choice("Another team owns them, and runs them by hand too.", "They need their own runs, params and pause."),
    ],
    answer="c",
)
