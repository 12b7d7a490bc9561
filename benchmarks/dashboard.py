"""`ciboard up` on the stand-in's repository, as a process of its own that a benchmark signs in to."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from benchmarks import scratch
from benchmarks.standin import NAME

PAGES = f"/repos/{NAME}/"
API = f"/api/v1{PAGES}"
PATIENCE = 60


@dataclass(frozen=True)
class Dashboard:
    url: str
    browser: requests.Session
    output: Path  # All that `up` has printed or logged.

    def get(self, path: str) -> requests.Response:
        response = self.browser.get(self.url + path, timeout=PATIENCE)
        response.raise_for_status()
        return response

    def table(self, name: str) -> Any:
        return self.get(API + name).json()


@contextmanager
def up(**variables: str) -> Iterator[Dashboard]:
    """For use inside `scratch.installation`."""
    command = [*scratch.MANAGE, "up", NAME, "--port", "0"]
    with (
        tempfile.NamedTemporaryFile() as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | variables) as server,
        requests.Session() as browser,
    ):
        try:
            output, deadline = Path(file.name), time.monotonic() + PATIENCE
            while not (said := re.search(r"Serving on (\S+).*?(http\S+)\n", output.read_text(), re.DOTALL)):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"`ciboard up` did not start:\n{output.read_text()}")
                time.sleep(0.05)
            browser.get(said[2], timeout=PATIENCE).raise_for_status()
            yield Dashboard(said[1], browser, output)
        except requests.RequestException as error:
            sys.exit(f"{output.read_text()[-5000:]}\n{error}")
        finally:
            server.terminate()
