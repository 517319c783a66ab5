import json
import os
import re
import subprocess

from tests.support.processes import ROOT

CLEAN = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


def run_examples(page, port, password):
    """Runs a page's `bash` blocks as one script, and returns the JSON that it printed."""
    script = "\n".join(re.findall(r"```bash\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script.replace(":8000", f":{port}")],
        env={**CLEAN, "PASSWORD": password},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return [json.loads(line) for line in run.stdout.splitlines() if line]
