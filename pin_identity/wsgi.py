import codecs
import io
import os
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.utils.http import parse_header_parameters
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pin_identity.settings")
_django = get_wsgi_application()
import_string("pin_identity.gate.check_at_start")(serves=True)  # It needs the apps to be loaded.
_start_counting = import_string("pin_identity.middleware.tally.start")


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    _start_counting()
    _measure_chunked_body(environ)
    _drop_unreadable_parameters(environ)
    return _django(environ, start_response)


def _measure_chunked_body(environ: dict[str, Any]) -> None:
    """Give a chunked body, which .NET clients send, a `Content-Length`.

    Django would read it as empty, and an exit would lose its `companyId` or its `effectiveAt`.
    """
    if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
        body = environ["wsgi.input"].read(settings.MAX_BODY_BYTES)
        environ.update({"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))})


def _drop_unreadable_parameters(environ: dict[str, Any]) -> None:
    """Drop the parameters of `Content-Type` and `Accept` that cannot be read.

    Django fails on the first before any middleware runs, and DRF on the second. They are not
    refused, since a proxy passes them on to the access check, which must not answer 400.
    """
    if "CONTENT_TYPE" in environ:
        environ["CONTENT_TYPE"] = _readable(environ["CONTENT_TYPE"])
    if "HTTP_ACCEPT" in environ:
        environ["HTTP_ACCEPT"] = ",".join(map(_readable, environ["HTTP_ACCEPT"].split(",")))


def _readable(media_type: str) -> str:
    try:
        charset = parse_header_parameters(media_type)[1].get("charset", "")
        if _is_codec(charset):  # Django ignores an unknown name, but takes `hex` for a charset.
            b"\xff".decode(charset, "replace")
    except (LookupError, TypeError, ValueError):
        return media_type.partition(";")[0]
    return media_type


def _is_codec(name: str) -> bool:
    try:
        return bool(name and codecs.lookup(name))
    except LookupError:
        return False
