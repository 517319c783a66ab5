"""How a figure is taken, so that a ratio can be trusted."""

import statistics
import time
from dataclasses import dataclass

ROUNDS, MOST_WARM_UPS, GAIN = 5, 80, 1.02


@dataclass
class Figure:
    """One value for each round."""

    values: list

    @property
    def median(self):
        return statistics.median(self.values)

    def __truediv__(self, other):
        """Round by round, since those ran next to each other."""
        return Figure([a / b for a, b in zip(self.values, other.values, strict=True)])

    def __str__(self):
        low, median, high = map(_short, (min(self.values), self.median, max(self.values)))
        return f"{median} ({low} to {high})"


def take_turns(unit, runs, *, rounds=ROUNDS, warm=True, peer=None, least_seconds=0):
    """Figures by name. Each is warmed alone. They then alternate, in an order that reverses each
    round, so that the machine's moods touch them alike.

    `peer` names one that runs in a JVM, whose compiler gains in steps, so it gets more patience.
    With `least_seconds`, each is warmed for at least that long, and all with the same patience.
    """
    if warm:
        for name, run in runs.items():
            patience = 4 if name == peer or least_seconds else 1
            warm_up(name, run, is_time=unit == "ms", patience=patience, seconds=least_seconds)
    figures = {name: Figure([]) for name in runs}
    for number in range(rounds):
        for name in reversed(runs) if number % 2 else runs:
            figures[name].values.append(runs[name]())
    for name, figure in figures.items():
        report(name, f"{figure} {unit}")
    return figures


def warm_up(name, run, *, is_time, patience, seconds=0):
    """Until it is level, which is when so many rounds in a row have not gained on its best."""
    results, best, level = [], 0, 0
    until = time.monotonic() + seconds
    while time.monotonic() < until or (level < patience and len(results) < MOST_WARM_UPS):
        results.append(run())
        speed = 1 / results[-1] if is_time else results[-1]
        best, level = max(best, speed), 0 if speed > best * GAIN else level + 1
    verdict = "" if level >= patience else " NOT LEVEL"
    report(f"  warming {name}", " ".join(map(_short, results)) + verdict)


def report(name, figure):
    print(f"{name:<50}{figure}", flush=True)


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def _short(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
