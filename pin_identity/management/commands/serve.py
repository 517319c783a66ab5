from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.core.servers.basehttp import get_internal_wsgi_application
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger


class _WithoutAccessLog(Logger):
    def access(self, *request: Any, **more: Any) -> None:
        """`trace_requests` logs each one."""


class Command(BaseCommand):
    help = "Serve the API and the back-office with gunicorn."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--bind", default="127.0.0.1:8000", metavar="HOST:PORT")
        parser.add_argument("--workers", type=int, default=2, help="processes")
        parser.add_argument("--threads", type=int, default=4, help="each holds a connection")

    def handle(self, *, bind: str, workers: int, threads: int, **options: Any) -> None:
        settings.PIN_WEB_THREADS = threads
        config = {
            "bind": bind,
            "workers": workers,
            "threads": threads,
            "worker_class": "gthread",
            "graceful_timeout": 10,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "logconfig_dict": {
                **settings.LOGGING,
                "loggers": {"gunicorn.error": {"level": "WARNING"}},
            },
            "logger_class": _WithoutAccessLog,
        }

        application = get_internal_wsgi_application()

        class Server(BaseApplication):
            def load_config(self) -> None:
                for name, value in config.items():
                    self.cfg.set(name, value)

            def load(self) -> Any:
                return application

        Server().run()
