"""Finds programs on the machine, and installs conda-forge's builds of those that it lacks."""

import asyncio
import ctypes
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any


class StartupError(Exception):
    pass


def cache_folder() -> Path:
    """Return the folder for downloads.

    Root's is outside its home, which the user that PostgreSQL runs as cannot enter.
    """
    if os.geteuid() == 0:
        return make_passable(Path("/var/cache/pin-identity"))
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pin-identity"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def make_passable(folder: Path) -> Path:
    """Create a folder that others can pass through but not list. An existing one is left alone."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o711)
    return folder


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def from_conda_forge(*specs: str) -> Path:
    """The `bin` folder of an environment that holds these packages."""
    prefix = cache_folder() / "-".join(spec.replace(" ", "").removesuffix(".*") for spec in specs)
    with locked(cache_folder() / "conda.lock"):
        if not (prefix / ".complete").exists():
            if not find_spec("rattler"):
                raise StartupError(
                    f"This needs {specs[0]}. Install it, or the extra `pin-identity[local]` "
                    "so that it can be fetched from conda-forge."
                )
            sys.stderr.write(f"Installing {' and '.join(specs)} from conda-forge into {prefix}\n")
            umask = os.umask(0o022)
            try:
                asyncio.run(_install(specs, prefix))
            except Exception as error:
                raise StartupError(f"Could not install {specs[0]}: {error}") from error
            finally:
                os.umask(umask)
            (prefix / ".complete").touch()
    return prefix / "bin"


async def _install(specs: Sequence[str], prefix: Path) -> None:
    import rattler  # Most runs never need it.

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache_folder() / "conda", show_progress=False)


def on_path(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found).resolve() if found else None


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise StartupError(f"{Path(command[0]).name} failed: {done.stdout.strip()[-2000:]}")
    return done.stdout


def spawn(*command: str | Path, **options: Any) -> subprocess.Popen:
    """Start a child that Ctrl-C does not reach, and that Linux stops if this process is killed."""
    if sys.platform == "linux":
        prctl, set_parent_death_signal = ctypes.CDLL(None).prctl, 1
        options["preexec_fn"] = lambda: prctl(set_parent_death_signal, int(signal.SIGTERM))
    return subprocess.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, **options)


def stop(*children: subprocess.Popen, patience: float = 20) -> None:
    for child in children:
        child.terminate()
    for child in children:
        try:
            child.wait(patience)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def free_port(preferred: int = 0) -> int:
    """Return the `preferred` port if it is free, or else any free port."""
    try:
        with socket.create_server(("127.0.0.1", preferred)) as listener:
            return listener.getsockname()[1]
    except OSError:
        if not preferred:
            raise
        return free_port()
