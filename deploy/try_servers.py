"""Use the image's servers as learners do. `try-image` runs this in a throwaway container: it adds Unix accounts.

try_servers.py alone COMMAND...   the image's own command: it wants the token, and it runs a lesson
try_servers.py hub                two learners sign in, run a lesson at once and keep separate work
"""

import json
import re
import secrets
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests
import websocket
from urllib3.util import Retry

HUB = "http://127.0.0.1:8000"
LESSON = "01_expand_basics.ipynb"


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_lesson(session, server):
    """Run every cell in a new kernel, which is left running. Return the notebook."""
    notebook = session.get(f"{server}/api/contents/{LESSON}").json()["content"]
    kernel = session.post(f"{server}/api/kernels", json={}).json()["id"]
    request = session.prepare_request(requests.Request("GET", f"{server}/api/kernels/{kernel}/channels"))
    headers = {name: value for name, value in request.headers.items() if name in ("Authorization", "Cookie")}
    headers["X-XSRFToken"] = session.headers.get("X-XSRFToken", "")
    channel = websocket.create_connection(request.url.replace("http", "ws", 1), header=headers, timeout=300)
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert cells
    for cell in [{"source": "daglab.record_of", "metadata": {}}, *cells]:  # The first shows that daglab is loaded.
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": kernel, "version": "5.3"}
        content = {"code": cell["source"], "silent": False, "stop_on_error": False}
        message = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}
        channel.send(json.dumps(message))
        while (reply := json.loads(channel.recv()))["msg_type"] != "execute_reply":
            pass
        assert reply["content"]["status"] == "ok" or "raises-exception" in cell["metadata"].get("tags", []), reply
    channel.close()
    return notebook


def alone(command):
    with running(command, stdout=subprocess.PIPE, text=True) as process:
        found = next(match for line in process.stdout if (match := re.search(r"(http://[^/]+).*token=(\w+)", line)))
        server, token = found.groups()
        assert requests.get(f"{server}/api/contents").status_code == 403
        session = requests.Session()
        session.headers["Authorization"] = f"token {token}"
        run_lesson(session, server)
    assert Path("/home/learner/daglab-course", LESSON).is_file()
    print("The image's command asks for its token, runs a lesson and keeps the work on the volume.")


def add_account(name, groups):
    password = secrets.token_hex()
    subprocess.run(["useradd", "--create-home", "--groups", groups, name], check=True)
    subprocess.run(["chpasswd"], input=f"{name}:{password}", text=True, check=True)
    return password


def sign_in(name, password):
    session = requests.Session()
    retry = Retry(total=60, backoff_factor=0.2, backoff_max=2, status_forcelist=[404, 503])
    session.mount(f"{HUB}/hub/login", requests.adapters.HTTPAdapter(max_retries=retry))
    session.get(f"{HUB}/hub/login")
    form = {"username": name, "password": password, "_xsrf": session.cookies["_xsrf"]}
    return session, session.post(f"{HUB}/hub/login", data=form)


def attend(name, password):
    session, page = sign_in(name, password)
    for _ in range(120):
        if f"/user/{name}/lab" in page.url and page.ok:
            break
        time.sleep(1)
        page = session.get(page.url)
    assert f"/user/{name}/lab/tree/Contents.md" in page.url, page.url
    server = f"{HUB}/user/{name}"
    session.headers["X-XSRFToken"] = session.cookies.get("_xsrf", path=f"/user/{name}/")
    notebook = run_lesson(session, server)
    notebook["cells"][0]["source"] = f"The work of {name}"
    session.put(f"{server}/api/contents/{LESSON}", json={"type": "notebook", "content": notebook}).raise_for_status()
    return session


def hub():
    subprocess.run(["groupadd", "daglab"], check=True)
    passwords = {name: add_account(name, "daglab") for name in ("ada", "grace")}
    command = ["jupyterhub", "--config", Path(__file__).with_name("jupyterhub_config.py"), "--log-level", "WARN"]
    with TemporaryDirectory() as state, running(command, cwd=state), ThreadPoolExecutor() as pool:
        ada, _ = pool.map(attend, passwords, passwords.values())
        for name in passwords:
            saved = Path("/home", name, "daglab-course", LESSON).read_text()
            assert re.findall(r"The work of (\w+)", saved) == [name]
            for process in psutil.process_iter():
                if process.username() == name:
                    kind = "kernel" if "ipykernel_launcher" in process.cmdline() else "server"
                    print(f"{name}'s {kind}: {process.memory_info().rss / 1e6:.0f} MB resident")
        assert ada.get(f"{HUB}/user/grace/api/contents/{LESSON}").status_code == 403
        assert subprocess.run(["ls", "/home/grace"], user="ada", capture_output=True).returncode != 0
        assert sign_in("ada", "not her password")[1].status_code == 403
        assert sign_in("visitor", add_account("visitor", "users"))[1].status_code == 403
    print("Two learners ran a lesson at once on the hub and kept separate work.")


if __name__ == "__main__":
    alone(sys.argv[2:]) if sys.argv[1] == "alone" else hub()
