import time


def until(condition, *, seconds=60, pause=0.02):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {seconds} s: {condition}")
        time.sleep(pause)
    return value
