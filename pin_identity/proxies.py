from django.conf import settings
from django.http import HttpRequest, HttpResponse

from memberships.api.access import CHECK_PATH
from pin_identity.health import View


def subrequests(get_response: View) -> View:
    """A proxy asks `/access/check` under its upstream's name, and takes a 400 for a failure.

    The answer holds no link, so the name does not matter.
    """
    own = next(iter(settings.ALLOWED_HOSTS), "*").lstrip(".").replace("*", "localhost")

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == CHECK_PATH:
            request.META["HTTP_HOST"] = own
        return get_response(request)

    return middleware
