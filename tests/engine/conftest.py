import ast
import os
import textwrap
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest
from jupyter_client import KernelManager

import daglab
from daglab.course.kernels import manager_class, scratch_folder
from daglab.course.notebooks import without_colour

PRELUDE = """
%load_ext daglab
import daglab, logging, os, sys, time
from datetime import timedelta
from pendulum import datetime
from airflow.sdk import *
from daglab import record_of
"""


@dataclass
class Output:
    stdout: str = ""
    stderr: str = ""
    value: str = ""
    error: str = ""
    traceback: str = ""
    displayed: tuple[dict, ...] = ()


class Kernel:
    """A real IPython kernel. Calling it runs a cell."""

    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def __call__(self, code, *, raises=False, interrupt_on=None):
        request = self.client.execute(textwrap.dedent(code))
        if interrupt_on:
            deadline = time.monotonic() + 120
            while not interrupt_on() and time.monotonic() < deadline:
                time.sleep(0.02)
            self.manager.interrupt_kernel()
        output = Output()
        while True:
            message = self.client.get_iopub_msg(timeout=240)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if kind == "stream":
                setattr(output, content["name"], getattr(output, content["name"]) + content["text"])
            elif kind == "execute_result":
                output.value = content["data"]["text/plain"]
            elif kind in ("display_data", "update_display_data"):
                output.displayed += (content["data"],)
            elif kind == "error":
                output.error = f"{content['ename']}: {content['evalue']}"
                output.traceback = without_colour("\n".join(content["traceback"]))
            elif kind == "status" and content["execution_state"] == "idle":
                break
        assert raises is None or bool(output.error) == raises, output
        if output.error:
            self.client.kernel_info(reply=True, timeout=60)  # requests sent too soon after an error are dropped
        return output

    def get(self, expression):
        return ast.literal_eval(self(f"print(repr({expression}))").stdout)


@contextmanager
def started_kernel(prelude=PRELUDE, **variables):
    with scratch_folder() as scratch:
        manager = manager_class(KernelManager, scratch, scratch / "work", env={**os.environ, **variables})()
        manager.start_kernel()
        client = manager.client()
        client.start_channels()
        try:
            client.wait_for_ready(timeout=120)
            kernel = Kernel(manager, client)
            kernel(prelude)
            yield kernel
        finally:
            client.stop_channels()
            if manager.has_kernel:
                manager.shutdown_kernel(now=True)


@pytest.fixture(scope="module")
def kernel():
    with started_kernel() as running:
        yield running


@pytest.fixture
def new_kernel():
    with ExitStack() as stack:
        yield lambda *args, **variables: stack.enter_context(started_kernel(*args, **variables))


@pytest.fixture
def run():
    """An empty engine in this process, and a function that runs a DAG as a new cell would."""
    daglab.activate()
    from daglab.engine.scratch import scratch

    def run_in_new_cell(dag, **arguments):
        state.new_cell()
        return daglab.record_of(dag.test(**arguments))

    with scratch() as state:
        yield run_in_new_cell
