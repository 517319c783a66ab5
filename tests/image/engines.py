"""Builds and runs an image with Docker, Podman or buildah, whichever works here."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from uuid import uuid4

from pin_identity.local import programs
from tests.support.processes import ROOT

TAG = "localhost/pin-identity-test"


def find(wanted):
    for name in filter(shutil.which, [wanted] if wanted else ["docker", "podman", "buildah"]):
        if name == "buildah":
            return Buildah()
        if subprocess.run([name, "info"], capture_output=True).returncode == 0:
            return Engine(name)
    return None


def _flags(name, values):
    return [part for key, value in values.items() for part in (name, f"{key}={value}")]


class Engine:
    def __init__(self, name):
        self.name = name

    def build(self, **arguments):
        options = ["--network=host", *_flags("--build-arg", arguments)]
        programs.run(self.name, "build", "--tag", TAG, *options, ROOT)

    def config(self):
        return json.loads(programs.run(self.name, "image", "inspect", TAG))[0]["Config"]

    @contextmanager
    def container(self, environment):
        """Gives two prefixes: one to start its main process, and one to run another beside it."""
        name = f"pin-identity-test-{uuid4().hex}"
        options = ["--name", name, "--network=host", "--entrypoint=", *_flags("--env", environment)]
        try:
            yield [self.name, "run", *options, TAG], [self.name, "exec", name]
        finally:
            subprocess.run([self.name, "rm", "--force", name], capture_output=True)


class Buildah:
    """It needs no daemon, and of the kernel only chroot."""

    name, _command = "buildah", ("buildah", "--storage-driver=vfs")

    def build(self, **arguments):
        options = ["--isolation=chroot", "--format=docker", *_flags("--build-arg", arguments)]
        programs.run(*self._command, "build", "--tag", TAG, *options, ROOT)

    def config(self):
        described = programs.run(*self._command, "inspect", "--type=image", TAG)
        return json.loads(described)["Docker"]["config"]

    @contextmanager
    def container(self, environment):
        name = programs.run(*self._command, "from", "--pull=never", TAG).strip()
        run = [*self._command, "run", "--isolation=chroot", *_flags("--env", environment), name]
        try:
            yield [*run, "--"], [*run, "--"]
        finally:
            programs.run(*self._command, "rm", name)
