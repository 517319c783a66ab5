from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.utils.module_loading import import_string
from gunicorn.app.base import BaseApplication

from outbox.waits import DEFAULT_THREADS


class Command(BaseCommand):
    help = "Serve the API and the back-office with gunicorn and uvicorn."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bind", default="127.0.0.1:8000", metavar="HOST:PORT")
        parser.add_argument("--workers", type=int, default=2, help="processes")
        parser.add_argument(
            "--threads", type=int, default=DEFAULT_THREADS, help="Django's, in each process"
        )

    def handle(self, *, bind: str, workers: int, threads: int, **options: Any) -> None:
        if settings.SECURE_SSL_REDIRECT and not settings.PIN_TRUSTED_PROXIES:
            raise CommandError(
                "`serve` speaks plain HTTP, so an https address needs a proxy in front of it, and "
                "PIN_TRUSTED_PROXIES of 1 or more."
            )
        settings.PIN_WEB_THREADS = threads
        config = {
            "bind": bind,
            "workers": workers,
            "worker_class": "pin_identity.front.server.Worker",
            "graceful_timeout": 10,
            "control_socket_disable": True,
            "logconfig_dict": {
                **settings.LOGGING,
                "loggers": {"gunicorn.error": {"level": "WARNING"}},
            },
        }

        application = import_string("pin_identity.asgi.application")

        class Server(BaseApplication):
            def load_config(self) -> None:
                for name, value in config.items():
                    self.cfg.set(name, value)

            def load(self) -> Any:
                return application

        Server().run()
