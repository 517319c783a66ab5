import argparse
import json
import os
from importlib import import_module
from pathlib import Path

import django

PARTS = ["relay", "latency", "consumers", "transitions", "resources", "scale"]
PARTS += ["imports", "webhooks"]

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios into this file")
arguments = parser.parse_args()

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from benchmarks import chart, common  # noqa: E402
from tests.support import stack  # noqa: E402

ratios = dict.fromkeys(chart.TARGETS)
with stack.running(**common.POSTGRES) as servers:
    for part in arguments.only:
        print(f"\n== {part}", flush=True)
        common.start_afresh()
        ratios |= import_module(f"benchmarks.{part}").measure(servers)
if arguments.chart:
    arguments.chart.write_text(chart.draw(ratios))
print(json.dumps({key: value and round(value, 2) for key, value in ratios.items()}))
