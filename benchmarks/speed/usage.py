"""What processes have used."""

import re
from contextlib import suppress
from pathlib import Path

import psutil


def family(pid: int) -> list[int]:
    return [pid, *(child.pid for child in psutil.Process(pid).children())]


def processor_seconds(pid: int) -> float:
    """Of a process and its children, including those that have ended."""
    leader = psutil.Process(pid)
    total = sum(leader.cpu_times()[:4])
    for child in leader.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
