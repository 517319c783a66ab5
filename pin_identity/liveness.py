"""The `check_worker` probe. An orchestrator runs it every few seconds, so it avoids Django."""

import os
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from pin_identity.config import workers as settings


class NotAliveError(Exception):
    pass


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "workers",
        nargs="+",
        help="publisher, timers, a consumer's name, or `consumers` for all that are on",
    )
    parser.add_argument("--max-age", type=float, default=120, help="in seconds; default: 120")


def check(workers: list[str], max_age: float, folder: Path, consumers: list[str]) -> Iterator[str]:
    """Yield a line for each worker that is alive, and raise at the first that is not."""
    groups = {"consumers": consumers}
    for worker in [each for name in workers for each in groups.get(name, [name])]:
        if not (path := folder / worker).exists():
            raise NotAliveError(f"{worker} has never run on this host.")
        if (age := time.time() - path.stat().st_mtime) > max_age:
            raise NotAliveError(f"{worker} has been silent for {age:.0f} s.")
        yield f"{worker} is alive."


def passes_at_once(arguments: list[str]) -> bool:
    """Run the probe without loading Django, and return whether it passed.

    On False, run the ordinary command, which has all the settings and reports the failure.
    """
    add_arguments(parser := ArgumentParser("check_worker", add_help=False))
    asked, others = parser.parse_known_args(arguments)
    folder = settings.liveness_folder(os.environ.get("PIN_LIVENESS_DIR"))
    consumers = settings.consumers(os.environ.get("PIN_CONSUMERS"))
    try:
        lines = [] if others else list(check(asked.workers, asked.max_age, folder, consumers))
    except NotAliveError:
        return False
    sys.stdout.writelines(f"{line}\n" for line in lines)
    return bool(lines)
