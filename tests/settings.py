"""The product's own settings, with nothing taken from the developer's shell but the servers."""

import atexit
import gc
import os
import shutil
import tempfile

# The tests start hundreds of processes. By default each spends a third of a second collecting
# garbage as it exits.
if "BENCHMARKING" not in os.environ:
    atexit.register(gc.freeze)

if "PIN_UNDER_TEST" not in os.environ:  # A test's child process keeps what the test gave it.
    ours = {name for name in os.environ if name.startswith(("PIN_", "KAFKA_", "EMAIL_"))}
    for name in ours - {"PIN_PREPARED_STATEMENTS"}:  # The tests pass either way.
        del os.environ[name]
    journal = tempfile.mkdtemp(prefix="pin-journal-")
    atexit.register(shutil.rmtree, journal, ignore_errors=True)
    os.environ.update(
        PIN_JOURNAL_DIR=journal,
        PIN_UNDER_TEST="1",
        SECRET_KEY="only-for-tests-" + "0123456789" * 4,
        DATABASE_URL="postgres:///started-by-conftest",
        PIN_PUBLIC_URL="http://127.0.0.1",
        PIN_OPERATOR_SECOND_FACTOR="false",  # as in `dev`
        ALLOWED_HOSTS="127.0.0.1,testserver",
    )

from pin_identity.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test client would index the static files
