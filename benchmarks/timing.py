"""Time contenders side by side."""

import time
from collections.abc import Callable, Mapping
from statistics import median


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Median seconds of each. They take turns, after one round to warm up, so that a busy moment hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            seconds[name].append(time.perf_counter() - start)
    medians = {name: median(times[1:]) for name, times in seconds.items()}
    for name, taken in medians.items():
        print(f"{name:44} {taken:7.2f} s")
    return medians
