"""Builds the contenders and runs them."""

import json
import os
import platform
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.interop.driver.programs import ROOT, rust

from . import rows

CLIENT_ROUNDS = 15


class Failed(Exception):
    """A contender gave no figure."""


def output(*command: str, cwd: Path | str = ROOT) -> str:
    """What a command that must succeed prints."""
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(names: list[str]) -> None:
    """Builds what the rows need. Each build stands alone, so no peer's features reach ours."""

    def cargo(arguments: str, folder: str = "target", **environment: str) -> None:
        command = ["cargo", "build", "--release", "--locked", "--target-dir", folder]
        subprocess.run(
            [*command, *arguments.split()], cwd=ROOT, env=os.environ | environment, check=True
        )

    if "in-memory" in names:
        binary = "-p linewire-benches --bin in-memory"
        cargo(binary)
        cargo(f"{binary} --features sonic", "target/native", RUSTFLAGS="-Ctarget-cpu=native")
    if names != ["in-memory"]:
        output("tests/interop/setup")
        cargo("-p linewire-cli")
        cargo("-p linewire-peers --features rmcp")


def machine() -> dict[str, str]:
    """What the figures were measured with."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": time.strftime("%Y-%m-%d"),
        "cpu": f"{len(os.sched_getaffinity(0))} × {model[1] if model else platform.machine()}",
        "system": f"Linux {platform.release().split('-')[0]}",
        "rust": output("rustc", "--version").split()[1],
        "node": output("node", "--version").strip().lstrip("v"),
        "python": platform.python_version(),
    }


def in_memory(lines: list[Path]) -> Any:
    """The report of the in-memory benchmark."""
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    native = ["--native", rust("in-memory", "native/release")]
    flags = ["--seconds", "40", "--rounds", "31", "--json", *map(str, lines)]
    return json.loads(output(*pin, rust("in-memory", "release"), *native, *flags))


def end_to_end(row: rows.Row, only: list[str]) -> Any:
    """The scenario that `linewire bench` reports, without the commands' paths."""
    names = [name for name in row.servers if not only or any(part in name for part in only)]
    if not names:
        raise Failed("--servers leaves no server in this row")
    commands = [word for name in names for word in (":::", *rows.SERVERS[name])][1:]
    flags = [*row.flags.split(), "--json", "--name", ",".join(names)]
    with tempfile.TemporaryDirectory() as folder:
        command = [rows.LINEWIRE, "bench", *flags, "--", *commands]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    if not run.stdout:
        raise Failed(f"linewire bench exited with {run.returncode}")
    [scenario] = json.loads(run.stdout)["scenarios"]
    for result in scenario["results"]:
        del result["command"]
        if result["error"]:
            raise Failed(f"{result['name']}: {result['error']}")
    return scenario


def clients() -> Any:
    """Both clients' rates on one server, taking turns. The scheduler places their threads."""
    rates: dict[str, list[float]] = {name: [] for name in rows.CLIENTS}
    for _ in range(CLIENT_ROUNDS):
        for name, command in rows.CLIENTS.items():
            rates[name].append(float(output(*command)))
    spreads = {
        name: {"median": statistics.median(it), "min": min(it), "max": max(it)}
        for name, it in rates.items()
    }
    return {"results": [{"name": name, "calls_per_second": it} for name, it in spreads.items()]}
