from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.urls import URLPattern


def routes(site: str, *always: str) -> list[URLPattern]:
    """Return the URL patterns of the `always` modules and each enabled context's `site` module."""
    names = [*always, *(f"consumers.{name}.{site}" for name in settings.PIN_CONSUMERS)]
    return [route for name in names if find_spec(name) for route in import_module(name).urlpatterns]
