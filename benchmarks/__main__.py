import argparse
import json
import os
from importlib import import_module
from pathlib import Path

import django

PARTS = ["requests", "relay", "latency", "consumers", "webhooks", "resources", "scale", "imports"]
PARTS += ["journal", "backlogs", "comparison", "accounts", "connectors", "forward"]
PARTS += ["hostile", "large_jobs", "everything"]

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--only", nargs="+", choices=[*PARTS, "large_import"], default=PARTS)
parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the ratios into this file")
arguments = parser.parse_args()

os.environ |= {"DJANGO_SETTINGS_MODULE": "tests.settings", "PIN_PREPARED_STATEMENTS": "true"}
os.environ["BENCHMARKING"] = "1"  # The processes then keep Python's own settings.
django.setup()

from benchmarks import chart, common, rounds  # noqa: E402
from tests.support import stack  # noqa: E402

ratios = dict.fromkeys([*chart.TARGETS, "transition_vs_sql", "import_vs_copy"])
with stack.running(**common.POSTGRES) as servers:
    for part in arguments.only:
        print(f"\n== {part}", flush=True)
        common.start_afresh()
        ratios |= import_module(f"benchmarks.{part}").measure(servers)
print("\n== ratios")
for key, ratio in ratios.items():
    rounds.report(key, ratio or "not run")
if arguments.chart:
    arguments.chart.write_text(chart.draw(ratios))
print(json.dumps({key: ratio and round(ratio.median, 2) for key, ratio in ratios.items()}))
