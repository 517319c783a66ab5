import pytest
from django.test import Client


def signed_in(user, **defaults):
    client = Client(**defaults)
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def office(head):
    return signed_in(head)
