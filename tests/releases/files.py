import gzip
import json
from pathlib import Path

from pin_identity.local import programs

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdecimal())


def write(path, text):
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def write_json(path, value):
    write(path, json.dumps(value, ensure_ascii=False, indent=1))


def read(path):
    return gzip.decompress(path.read_bytes()).decode()


def read_json(path):
    return json.loads(read(path))


def load_dump(release, postgres, url):
    dump = read(release / "database.sql.gz")
    programs.run(postgres.bin / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url, input=dump)
