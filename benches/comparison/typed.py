"""What a call of a typed tool costs a server, in time and in instructions."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from .programs import LOAD, PATIENCE, Program, output

REVISIONS = ("2025-11-25", "2026-07-28")
# For each tool, the calls of a session under callgrind. They span many reads.
TOOLS = {"record": 3000, "vector": 256, "rows": 256, "read": 512, "write": 256}

CPUS = sorted(os.sched_getaffinity(0))


def on(cpus: list[int]) -> list[str]:
    """The start of a command that runs on these CPUs only."""
    return ["taskset", "-c", ",".join(map(str, cpus))]


def load(server: list[str], tool: str, revision: str, flags: str, cpus: list[int]) -> Any:
    """The figures of `typed-load`, which runs on `cpus`."""
    command = [*on(cpus), *LOAD.command, tool, "--revision", revision, *flags.split()]
    return json.loads(output([*command, "--", *server], timeout=PATIENCE))


def cpu_time(server: Program, tool: str, revision: str) -> float:
    """Nanoseconds of the server's CPU time a call. It has one CPU, and the load another."""
    figures = load([*on(CPUS[-1:]), *server.command], tool, revision, "--milliseconds 99", CPUS[:1])
    return float(figures["cpu_ns_per_call"])


def callgrind(log: Path) -> list[str]:
    """The start of a command that runs under callgrind."""
    return ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={log}"]


def total(log: Path) -> int:
    """The instructions in callgrind's log."""
    [count] = re.findall(r"^summary: (\d+)", log.read_text(), re.MULTILINE)
    return int(count)


def session(server: Program, tool: str, revision: str, calls: int, log: Path) -> int:
    """The instructions of a whole session, whose profile stays in `log`."""
    command = [*on(CPUS[-1:]), *callgrind(log), *server.command]
    load(command, tool, revision, f"--calls {calls}", CPUS[:1])
    return total(log)


def instructions(server: Program, tool: str, revision: str) -> float:
    """Instructions a call, in all threads. Start-up cancels out between two sessions."""
    calls = TOOLS[tool]
    with tempfile.NamedTemporaryFile() as log:
        short, long = (session(server, tool, revision, n * calls, Path(log.name)) for n in (1, 3))
    return (long - short) / (2 * calls)
