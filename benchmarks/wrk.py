"""Load from wrk, which leaves nearly all of the CPU to the server."""

from pathlib import Path

from pin_identity.local import programs

CLIENTS, CROWD, SECONDS = 8, 64, 6


def rate(url, requests, folder, *, status, clients=CLIENTS, containing=""):
    """Answers a second. A request is a method, a path, an Authorization header, a form, and
    perhaps the address that a proxy would forward."""
    if not (program := programs.on_path("wrk")):
        raise programs.StartupError("Install wrk, which most Linux distributions package.")
    (listed := folder / "requests").write_text("".join("\t".join(r) + "\n" for r in requests))
    script = Path(__file__).with_name("wrk.lua")
    load = ["--threads=1", f"--connections={clients}", f"--duration={SECONDS}s", "--timeout=30s"]
    said = programs.run(
        program, *load, f"--script={script}", url, "--", listed, str(status), containing
    )
    per_second, wrong = said.split()[-2:]
    if int(wrong):
        raise AssertionError(f"{wrong} answers from {url} were not the one expected.")
    return float(per_second)
