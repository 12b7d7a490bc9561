"""Asking a server of its own about `benchmarks.loading`'s repository, and seeing what that costs it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import requests

from benchmarks import scratch
from benchmarks.loading import NAME
from ciboard.access.links import sign_in_url
from ciboard.access.tokens import create_token

PAGES = f"/repos/{NAME}/"
API = f"/api/v1{PAGES}"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # the server's, without the database's if that is Postgres

    def __str__(self) -> str:
        return f"{1000 * self.seconds:6,.0f} ms ({1000 * self.cpu_seconds:6,.0f} of CPU)"


@dataclass(frozen=True)
class Server:
    url: str
    process_id: int
    browser: requests.Session

    def get(self, path: str) -> requests.Response:
        response = self.browser.get(self.url + path, timeout=1800)
        if response.status_code != 200:
            raise SystemExit(f"{path}: {response.status_code} {response.text[:500]}")
        return response

    def all_items(self, path: str) -> Iterator[dict[str, Any]]:
        while path:
            page = self.get(path).json()
            yield from page["items"]
            path = (page["next"] or "").removeprefix(self.url)

    def cost(self, path: str) -> Cost:
        began, cpu = time.perf_counter(), scratch.cpu_seconds(self.process_id)
        self.get(path)
        return Cost(time.perf_counter() - began, scratch.cpu_seconds(self.process_id) - cpu)

    def median_cost(self, path: str, repeats: int) -> Cost:
        return sorted(self.cost(path) for _ in range(repeats))[repeats // 2]

    def peak_megabytes(self) -> float:
        return scratch.peak_megabytes(self.process_id)


@contextmanager
def new_server() -> Iterator[Server]:
    with scratch.server_process() as (url, process_id), requests.Session() as browser:
        browser.get(sign_in_url(url), allow_redirects=False, timeout=60).raise_for_status()
        browser.headers["Authorization"] = f"Bearer {create_token(f'benchmark {time.time()}')[1]}"  # for `metrics`
        yield Server(url, process_id, browser)
