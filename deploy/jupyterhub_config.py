"""JupyterHub for a class on one Linux machine. See docs/hosting.md.

Each learner has a Unix account in the group `daglab`, signs in with its password and works in its home folder.
"""

import sys

c = get_config()  # noqa: F821 (JupyterHub provides it)

# Passwords pass through this port. Keep it on loopback, behind a proxy that speaks HTTPS.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"

c.JupyterHub.authenticator_class = "pam"
c.PAMAuthenticator.allowed_groups = {"daglab"}
c.PAMAuthenticator.allow_existing_users = False

c.Spawner.cmd = [sys.executable, "-P", "-m", "daglab", "start", "--hub"]
c.Spawner.http_timeout = 120  # A whole class signs in within the same minute.


def make_home_private(spawner):
    """Some systems make home folders that every account can read, and so every classmate."""
    from pathlib import Path

    Path(f"~{spawner.user.name}").expanduser().chmod(0o700)


c.Spawner.pre_spawn_hook = make_home_private
