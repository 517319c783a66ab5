import argparse
import json
import os
import random
import shutil
import sys

import django

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--profile", choices=["single", "network", "upgrade"], default="single")
parser.add_argument("--transitions", type=int, help="5,000, or 700 for the upgrade")
parser.add_argument("--faults", type=int, help="50, or 100 on the network")
arguments = parser.parse_args()
if arguments.profile == "network":
    if os.geteuid() != 0:
        sys.exit("PROFILE=network makes network namespaces, so it needs root.")
    if not (shutil.which("ip") and shutil.which("nft")):
        sys.exit("PROFILE=network needs `ip` and `nft`, from the packages iproute2 and nftables.")
if arguments.profile == "upgrade" and arguments.faults is not None:
    parser.error("The upgrade has steps of its own, and no faults.")
print(f"Seed {arguments.seed}", flush=True)

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.chaos.run import run  # noqa: E402

result, problems = run(**vars(arguments))
print(*problems[:50], json.dumps(result), sep="\n")
sys.exit(bool(problems))
