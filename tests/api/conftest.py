import pytest
from django.test import Client

from ciboard.access.tokens import create_token


@pytest.fixture
def secret(db):
    return create_token("tests")[1]


@pytest.fixture
def bot(secret):
    """A client that sends a token which may read everything."""
    return Client(headers={"Authorization": f"Bearer {secret}"})
