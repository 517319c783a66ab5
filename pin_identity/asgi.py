"""What `serve` runs: Django in a pool of threads, behind a front that answers access checks."""

from django.utils.module_loading import import_string

from pin_identity import wsgi

application = import_string("pin_identity.front.Front")(wsgi.application)  # after Django's set-up
