from datetime import timedelta

import pytest
import time_machine

from tests.support import payloads
from tests.support.alerting import NOW, Time, synced


@pytest.fixture
def time(repository, webhook, settings):
    settings.ALERT_WEBHOOK_URL, settings.PUBLIC_URL = webhook.url, "https://ci.example.com"
    with time_machine.travel(payloads.START + timedelta(minutes=NOW), tick=False) as traveller:
        synced(repository)
        yield Time(traveller)
