import argparse
import json
import os
import random
import sys

import django

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--profile", choices=["single", "cluster"], default="single")
parser.add_argument("--transitions", type=int, help="5,000, or 10,000 on the cluster")
parser.add_argument("--faults", type=int, help="50, or 100 on the cluster")
arguments = parser.parse_args()
size = 2 if arguments.profile == "cluster" else 1
arguments.transitions = arguments.transitions or 5000 * size
arguments.faults = 50 * size if arguments.faults is None else arguments.faults
print(f"Seed {arguments.seed}", flush=True)

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.chaos.run import run  # noqa: E402

result, problems = run(**vars(arguments))
print(*problems[:50], json.dumps(result), sep="\n")
sys.exit(bool(problems))
