import os

import pytest
from hypothesis import HealthCheck, settings

from ingest.models import Repository

pytest_plugins = ["tests.support.browser", "tests.support.demo"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI has all that the tests need, yet: {report.longrepr[2]}"
    return report


@pytest.fixture
def repository(db):
    return Repository.objects.create(
        host="github.com", github_id=1, full_name="acme/trainer", html_url="https://github.com/acme/trainer"
    )
