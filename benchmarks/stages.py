"""Run the real command in a process of its own, and measure its time and memory stage by stage."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil  # type: ignore[import-untyped]

from benchmarks.commands import command_line, environment
from suggestry.site.home import Home

GB = 1e9
_SECONDS_BETWEEN_SAMPLES = 0.05
_SHORTEST_SHOWN = 1


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    peak: float
    """Resident bytes."""

    def __str__(self) -> str:
        return f"{self.seconds:7.1f} s {self.processor_seconds:7.1f} s of CPU {self.peak / GB:5.2f} GB"


def measure(home: Home, *arguments: object) -> Cost:
    """Prints each stage that takes a second or more."""
    start = time.perf_counter()
    child = subprocess.Popen(
        command_line(*arguments),
        env=environment(home),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    stages, said = _Stages(child.pid), []
    for line in child.stdout or ():
        if not (stage := re.match(r"(Computing|Checking|Running|Publishing)[^:\n]*", line)):
            said.append(line)
            continue
        stages.begin(stage[0].removeprefix("Computing "))
    stages.begin("")
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"`suggestry {arguments[0]}` ended with status {child.returncode}:\n{''.join(said)}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


class _Stages:
    def __init__(self, pid: int) -> None:
        self._process, self._name = psutil.Process(pid), "starting"
        self._start, self._used_before, self._used, self._peak = time.perf_counter(), 0.0, 0.0, 0
        threading.Thread(target=self._sample, daemon=True).start()

    def begin(self, name: str) -> None:
        if name != self._name:
            now = time.perf_counter()
            if now - self._start >= _SHORTEST_SHOWN and (name or self._name != "starting"):
                print(f"    {self._name:48.48}{Cost(now - self._start, self._used - self._used_before, self._peak)}")
            self._name, self._start, self._used_before, self._peak = name, now, self._used, 0

    def _sample(self) -> None:
        with suppress(psutil.Error):
            while self._name:
                self._peak = max(self._peak, self._process.memory_info().rss)
                self._used = sum(self._process.cpu_times()[:2])
                time.sleep(_SECONDS_BETWEEN_SAMPLES)
