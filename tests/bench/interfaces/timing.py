"""Measures and formats CPU time."""

import ctypes
import resource
import time
from collections.abc import Callable

MIN_BATCH_SECONDS = 0.005


def get_cpu_seconds() -> float:
    """Returns the CPU time of this process and its terminated children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def make_total_cpu_clock(pid: int) -> Callable[[], float]:
    """Returns a clock that adds the CPU time of the running process `pid` to get_cpu_seconds()."""
    clock_id = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock_id)):
        raise OSError(error, f"cannot read the CPU clock of process {pid}")
    return lambda: get_cpu_seconds() + time.clock_gettime(clock_id.value)


def measure_seconds(
    function: Callable[[], object],
    batch_count: int = 3,
    clock: Callable[[], float] = get_cpu_seconds,
) -> float:
    """Returns the time per call in the fastest batch of at least MIN_BATCH_SECONDS."""
    means: list[float] = []
    batch_size = 1
    while len(means) < batch_count:
        start = clock()
        for _ in range(batch_size):
            function()
        if (seconds := clock() - start) < MIN_BATCH_SECONDS:
            means, batch_size = [], 2 * batch_size
        else:
            means.append(seconds / batch_size)
    return min(means)


def format_duration(seconds: float) -> str:
    """Uses three significant digits."""
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
