"""Call latency. The peer toolkits' environments import this module, so it must run on Python 3.11."""

import statistics
import time
from collections.abc import Callable
from itertools import pairwise


def measure_latency_ms(function: Callable[[], object], duration_seconds: float, min_calls: int = 1) -> float:
    """Calls `function` for `duration_seconds` and at least `min_calls` times, and returns the median latency."""
    timestamps = [time.perf_counter()]
    while len(timestamps) <= min_calls or timestamps[-1] - timestamps[0] < duration_seconds:
        function()
        timestamps.append(time.perf_counter())
    return 1000 * statistics.median(end - start for start, end in pairwise(timestamps))
