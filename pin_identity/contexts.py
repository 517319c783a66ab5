from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.urls import URLPattern


def routes(site: str, *always: str) -> list[URLPattern]:
    """Those of these modules, and of the module named `site` in each context that is on."""
    names = [*always, *(f"consumers.{name}.{site}" for name in settings.PIN_CONSUMERS)]
    return [route for name in names if find_spec(name) for route in import_module(name).urlpatterns]
