import argparse
import json
import os
import random
import sys

import django

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--transitions", type=int, default=5000)
parser.add_argument("--faults", type=int, default=50)
arguments = parser.parse_args()
print(f"Seed {arguments.seed}", flush=True)

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.chaos.run import run  # noqa: E402

result, problems = run(**vars(arguments))
print(*problems[:50], json.dumps(result), sep="\n")
sys.exit(bool(problems))
