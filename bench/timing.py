"""Median times of contestants that take turns."""

import statistics
import time
from collections.abc import Callable

# Runs for about so many seconds, and returns the median milliseconds of a call.
Turn = Callable[[float], float]

FEWEST_CALLS = 3
IDLE_WINDOW_SECONDS = 0.02


def median_ms(call: Callable[[], object], seconds: float) -> float:
    call()  # wakes the workers and refills the caches
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < FEWEST_CALLS or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def wait_until_idle() -> None:
    """A peer's workers spin for a while after a call, and would slow the next contestant."""
    for _ in range(500):
        used = time.process_time()
        time.sleep(IDLE_WINDOW_SECONDS)
        if time.process_time() - used < 0.05 * IDLE_WINDOW_SECONDS:
            return
    raise SystemExit("A peer's threads never stop spinning. Is OMP_WAIT_POLICY=active set?")


def take_turns(turns: dict[str, Turn], rounds: int, seconds: float) -> dict[str, float]:
    """Each contestant's median over the rounds, so that a noisy moment favours none of them."""
    times: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            wait_until_idle()
            times[name].append(turn(seconds))
    return {name: statistics.median(medians) for name, medians in times.items()}
