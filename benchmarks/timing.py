"""What the benchmark's parts share."""

import subprocess
import sys
import time

DAGLAB = [sys.executable, "-m", "daglab"]


def timed(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def command(*words, env=None):
    subprocess.run(words, env=env, check=True, capture_output=True)
