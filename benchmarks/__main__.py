import argparse
import json
import os
from importlib import import_module

import django

PARTS = ["requests", "relay", "latency", "consumers", "webhooks", "resources", "scale", "imports"]
PARTS += ["journal", "backlogs", "comparison", "accounts", "connectors", "forward"]
PARTS += ["hostile", "large_jobs", "everything"]
RATIOS = """
    check_vs_keycloak crowd_check_vs_keycloak busy_check_vs_keycloak transition_vs_keycloak
    whole_transition_vs_keycloak transition_vs_sql slowest_read_vs_roster roster_vs_api scale_10x
    relay_vs_debezium relay_vs_floor relay_vs_jaiminho latency_vs_debezium consumer_vs_naive
    consumer_scaling bystander_under_attack import_vs_copy
""".split()  # noqa: SIM905

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("--only", nargs="+", choices=[*PARTS, "large_import"], default=PARTS)
arguments = parser.parse_args()

os.environ |= {"DJANGO_SETTINGS_MODULE": "tests.settings", "PIN_PREPARED_STATEMENTS": "true"}
os.environ["BENCHMARKING"] = "1"  # The processes then keep Python's own settings.
django.setup()

from benchmarks import common, rounds  # noqa: E402
from tests.support import stack  # noqa: E402

ratios = dict.fromkeys(RATIOS)
with stack.running(**common.POSTGRES) as servers:
    for part in arguments.only:
        print(f"\n== {part}", flush=True)
        common.start_afresh()
        for key, ratio in import_module(f"benchmarks.{part}").measure(servers).items():
            ratios[key] = ratio
            rounds.report(key, ratio)
print(json.dumps({key: ratio and round(ratio.median, 2) for key, ratio in ratios.items()}))
