"""`make release-record FORMAT=2` records this checkout as a release. Never edit the result."""

import argparse
import os
from pathlib import Path

import django

parser = argparse.ArgumentParser(prog="make release-record")
parser.add_argument("format", type=int)
folder = Path(__file__).with_name(str(parser.parse_args().format))
folder.mkdir()

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.releases import files, interface, stored  # noqa: E402
from tests.support import servers  # noqa: E402

with servers.postgres(fsync="off") as server:
    servers.connect_django(server)
    dump, calls = stored.record(server)
    files.write(folder / "database.sql.gz", dump)
    files.write_json(folder / "calls.json.gz", calls)
    files.write_json(folder / "interface.json.gz", interface.read())
