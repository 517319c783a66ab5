import io
import os
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.utils.module_loading import import_string

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "pin_identity.settings")
_django = get_wsgi_application()
import_string("pin_identity.gate.check_at_start")(serves=True)  # It needs the apps to be loaded.


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Django reads a chunked body, which .NET clients send, as empty.

    An exit would then lose its `companyId` or its `effectiveAt`, so give the body a length.
    """
    if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
        body = environ["wsgi.input"].read(settings.MAX_BODY_BYTES)
        environ.update({"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))})
    return _django(environ, start_response)
