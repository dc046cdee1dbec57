"""What the benchmarks share: running a command, and times in units (docs/performance.md)."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

# A child's own ru_maxrss would start from this process's size.
_WITH_PEAK_MEMORY = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read()))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


class Run(NamedTuple):
    """What a command printed, and what it took."""

    seconds: float
    lines: list[tuple[float, str]]  # with the seconds at which each came
    gigabytes: float


def median_seconds(calls: Sequence[Callable[[], object]]) -> float:
    """The median time of some calls."""
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def unit() -> float:
    """The seconds that one float32 product of 640 x 1536 by 1536 x 2400 takes."""
    left, right = tf.random.normal([640, 1536]), tf.random.normal([1536, 2400])
    return median_seconds([lambda: tf.matmul(left, right)[0, 0].numpy()] * 30)


def command(name: str, *flags: str) -> Run:
    """Runs one of wsgg's commands in a process of its own."""
    arguments = [sys.executable, "-c", _WITH_PEAK_MEMORY, f"wsgg.{name}", *flags]
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        lines = [(time.perf_counter() - start, line) for line in process.stdout or ()]
    if process.returncode:
        sys.exit(f"wsgg.{name} failed")
    peak = next(int(line.split()[1]) for _, line in lines if line.startswith("VmHWM"))
    return Run(time.perf_counter() - start, lines, peak * 1024 / 1e9)


def report(work: str, seconds: float, note: str = "") -> None:
    """Prints a time, in units too."""
    one = unit()
    print(
        f"{work:<34}{seconds / one:8.3f} units{1e3 * seconds:9.2f} ms",
        f"(unit {1e3 * one:.2f} ms)  {note}",
        flush=True,
    )
