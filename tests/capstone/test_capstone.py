"""The capstone on s3://, against moto's server on loopback, and its finished DAG against its last stage."""

import json
import os
from pathlib import Path

import pytest
from locations import LESSONS
from nbformat.v4 import new_code_cell
from streams import text_by_stream

from daglab.course.execute import execute
from daglab.course.lessons import find_lessons
from daglab.course.notebooks import cell_name, code_cells, output_text, read_notebook
from daglab.exercises import Lab, catalog
from daglab.exercises.sources import dag_ids

(LESSON,) = find_lessons(["12"])
KEYS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}


@pytest.fixture
def bucket(monkeypatch, tmp_path, request):
    """An empty bucket, and an environment in which AWS's libraries know of no other server and no credentials."""
    pytest.importorskip("s3fs", reason="needs the extra s3")
    import boto3
    from moto.server import ThreadedMotoServer

    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    request.addfinalizer(server.stop)
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    s3 = boto3.Session(**KEYS).resource("s3")
    assert s3.meta.client.meta.endpoint_url == endpoint
    return s3.create_bucket(Bucket=f"crumb-{server.get_host_and_port()[1]}")


def read(bucket, key):
    return bucket.Object(key).get()["Body"].read()


def assert_thursday_is_out(bucket):
    report = json.loads(read(bucket, "nightly/reports/2026-03-05.json"))
    assert set(report["shops"]) == {"harbour", "old_town", "station"}
    assert json.loads(read(bucket, "nightly/published/2026-03-05.json")) == report
    assert report["quarantined"] == ["market"]
    assert read(bucket, "nightly/published/2026-03-05.png").startswith(b"\x89PNG")
    corrupt = (LESSONS / "data" / "sales/2026-03-05/market.csv").read_bytes()
    assert read(bucket, "nightly/quarantine/2026-03-05/market.csv") == corrupt
    assert read(bucket, "nightly/sales/2026-03-05/market.csv") == corrupt


def test_one_parameter_moves_the_whole_notebook_to_s3(bucket, monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name.upper(), value)
    bucket.put_object(Key="other/notes.txt", Body=b"mine")
    notebook = LESSON.notebook()
    notebook.cells.append(new_code_cell("[path.name for path in Path('scratch').iterdir()]"))

    *on_s3, last = code_cells(ran := execute(notebook, LESSON.files, {"store_url": f"s3://{bucket.name}/nightly"}))

    for cell, stored in zip(on_s3, code_cells(read_notebook(LESSON.built)), strict=True):
        assert text_by_stream(cell) == text_by_stream(stored), cell_name(ran, cell)
    assert output_text(last.outputs) == "['project']\n"
    assert_thursday_is_out(bucket)
    assert json.loads(read(bucket, "nightly/published/2026-03-08.json"))["cents"] == 0
    assert [stored.key for stored in bucket.objects.all() if not stored.key.startswith("nightly/")] == [
        "other/notes.txt"
    ]


def test_a_connection_in_the_url_supplies_the_tasks_credentials(bucket):
    for file in (LESSONS / "data" / "sales/2026-03-05").glob("*.csv"):
        bucket.put_object(Key=f"nightly/sales/2026-03-05/{file.name}", Body=file.read_bytes())
    notebook = LESSON.notebook()
    dags = [cell for cell in code_cells(notebook) if dag_ids(cell.source) & {"nightly_intake", "publish_sales_report"}]
    run = f"""
daglab.set_connection("crumb", conn_type="aws", login="dummy", password="dummy")
daglab.set_variable("store_url", "s3://crumb@{bucket.name}/nightly")
run = intake.test()
assert run.state == "success", daglab.why(run)
"""
    notebook.cells = [code_cells(notebook)[0], *dags, new_code_cell(run)]

    execute(notebook, LESSON.files)

    assert_thursday_is_out(bucket)


def test_rubbish_of_any_kind_is_named_and_a_file_from_a_spreadsheet_is_counted():
    sound = "quantity,unit_cents\n2,280\n"
    contents = {
        "binary": b"\xff\xfe\x00\x01",
        "empty": b"",
        "no_header": b"08:00,coffee,2,280\n",
        "vieille ville": sound.replace("\n", "\r\n").encode("utf-8-sig"),
    }
    with Lab("", LESSON.folder) as lab:
        lab.given("odd files", variables={"store_url": "store"})
        (folder := Path("store/sales/2026-04-14")).mkdir(parents=True)
        for shop, content in contents.items():
            (folder / f"{shop}.csv").write_bytes(content)
        lab.dag("publish_sales_report")
        assert lab.run("nightly_intake", {"day": "2026-04-14"}).state == "success"
        report = json.loads(Path("store/published/2026-04-14.json").read_text())
    assert report == {"cents": 560, "shops": {"vieille ville": 560}, "quarantined": ["binary", "empty", "no_header"]}


def test_the_finished_pipeline_is_the_solution_to_the_last_stage():
    (finished,) = [cell.source for cell in code_cells(LESSON.notebook()) if "def nightly_intake" in cell.source]
    renamed = finished.replace("nightly_intake", "intake_stage_5").replace("\nintake = ", "\nstage = ")
    assert catalog.answers("12.hand_over").solution.endswith(renamed)
