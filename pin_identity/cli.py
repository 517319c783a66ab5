"""The entry point of `manage.py` and `pin-identity`."""

import sys

from pin_identity import __version__, liveness


def main() -> None:
    is_probe = sys.argv[1:2] == ["check_worker"] and not {"-h", "--help"} & set(sys.argv)
    if "--version" in sys.argv or sys.argv[1:] == ["version"]:
        sys.stdout.write(f"{__version__}\n")
    elif not (is_probe and liveness.passes_at_once(sys.argv[2:])):
        from pin_identity import commands  # Loading Django would be nearly all of a probe's cost.

        commands.run()
