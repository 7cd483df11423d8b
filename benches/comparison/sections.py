"""The sections of the comparison: what each measures, and the tables that show it."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from . import programs as p
from . import typed
from .figures import Grid, Samples, Unit, duration, memory, plain, ratio, show, table
from .programs import INLINE, NAIVE, POOLED, RMCP, SERVERS, Program
from .typed import CPUS, REVISIONS, TOOLS

Round = Iterator[tuple[str, str, float]]
"""A row, a column and a value, for each figure. The contenders of a row take turns."""
Tables = dict[str, str]
"""Markdown tables, by the names of their places in the docs."""


@dataclass(frozen=True)
class Section:
    """A part of the comparison that can run alone."""

    programs: list[Program]
    rounds: int
    measure: Callable[[], Round]
    tables: Callable[[Grid], Tables]
    prepare: Callable[[], None] = lambda: None


def servers(names: Iterable[str]) -> list[Program]:
    """The servers with these names."""
    return [SERVERS[name] for name in names]


def by_contender(title: str, grid: Grid, cell: Callable[[str, str], str]) -> str:
    """A table with a line for each of the grid's columns."""
    names = next(iter(grid.values()))
    return table([title, *grid], [[name, *(cell(row, name) for row in grid)] for name in names])


TYPED = [POOLED, INLINE, p.SERDE, p.SONIC, p.FLY, p.RMCP_ON_OURS, RMCP, NAIVE]


def typed_round() -> Round:
    """CPU time a call."""
    for revision, tool, name in product(REVISIONS, TOOLS, TYPED):
        yield f"{revision} {tool}", name, typed.cpu_time(SERVERS[name], tool, revision)


def tuned(row: dict[str, Samples]) -> Samples:
    """The better of the two hand-tuned loops."""
    return min(row[p.SERDE], row[p.SONIC], key=statistics.median)


def typed_tables(grid: Grid) -> Tables:
    """The README has the times of the default tool, and the manual has ratios to the tuned loop."""
    tables = {}
    for revision in REVISIONS:
        rows = [grid[f"{revision} {tool}"] for tool in TOOLS]
        body = [["Hand-tuned loop", *(show(duration, tuned(row)) for row in rows)]]
        body += [[name, *(ratio(row[name], tuned(row)) for row in rows)] for name in TYPED]
        tables[f"typed-{revision}"] = table([revision, *TOOLS], body)
    work = {
        "record": "Six fields in, five out",
        "vector": "384 floats in, ten hits out",
        "rows": "A hundred rows out",
        "read": "16 KiB of text out",
        "write": "16 KiB of text in",
    }
    body = []
    for tool in TOOLS:
        row = grid[f"{REVISIONS[0]} {tool}"]
        times = (show(duration, row[name]) for name in (POOLED, RMCP, NAIVE))
        body.append([work[tool], *times, ratio(row[RMCP], row[POOLED])])
    head = ["CPU time a call", "linewire", RMCP, NAIVE, "rmcp ÷ linewire"]
    chart = "![The server's CPU time a call](docs/charts/typed.svg)"
    return tables | {"headline": f"{table(head, body)}\n\n{chart}"}


def instructions_round() -> Round:
    """Instructions a call. A busy machine does not change them, so two are counted at a time."""
    cases = list(product(REVISIONS, TOOLS, p.COUNTED))
    with ThreadPoolExecutor(2) as pool:
        counts = pool.map(lambda it: typed.instructions(p.COUNTED[it[2]], it[1], it[0]), cases)
        for (revision, tool, name), count in zip(cases, counts, strict=True):
            yield tool, f"{name}, {revision}", count


def instructions_tables(grid: Grid) -> Tables:
    """A line for each server and revision."""
    text = by_contender("Instructions a call", grid, lambda row, it: plain(grid[row][it][0], 3))
    return {"instructions": text}


ROUND_TRIP = [NAIVE, POOLED, INLINE, p.SERDE, RMCP]


def round_trip_round() -> Round:
    """The median round trip of `record`, with both processes on one CPU."""
    for revision, name in product(REVISIONS, ROUND_TRIP):
        flags = "--depth 1 --milliseconds 90"
        figures = typed.load(SERVERS[name].command, "record", revision, flags, CPUS[-1:])
        yield revision, name, figures["p50_ns"]


def against(title: str, base: str, grid: Grid, unit: Callable[[str], Unit]) -> str:
    """The figures of `base` in each row's unit, and the others as ratios to them."""

    def cell(row: str, name: str) -> str:
        samples = grid[row]
        return (
            show(unit(row), samples[base]) if name == base else ratio(samples[name], samples[base])
        )

    return by_contender(title, grid, cell)


def cores_round() -> Round:
    """Calls a second of a tool that only computes. The load shares the server's CPUs."""
    for revision, (name, count) in product(REVISIONS, [("One core", 1), ("Two cores", 2)]):
        server, flags = SERVERS[POOLED].command, "--milliseconds 210"
        figures = typed.load(server, "compute", revision, flags, CPUS[-count:])
        yield revision, name, figures["calls_per_second"]


def client_round() -> Round:
    """Calls a second that each client makes of the same server."""
    modes = zip(REVISIONS, ("legacy-rate", "auto-rate"), strict=True)
    for (revision, mode), name in product(modes, (p.RMCP_CLIENT, p.OUR_CLIENT)):
        command = [*p.CLIENTS[name].command, mode, *SERVERS[INLINE].command]
        yield revision, name, float(p.output(command, timeout=p.PATIENCE))


SHAPES = ["real"] + [
    f"{shape}-id-{place}"
    for place in ("last", "first")
    for shape in ("small", "text", "rows", "blob")
]
LAZY, STRICT, ON_DEMAND, DOM = "linewire", "linewire strict", "simdjson On-Demand", "simdjson DOM"


def in_memory_benchmark() -> str:
    """Builds what `cargo bench` runs, and returns its path."""
    messages = p.IN_MEMORY.run("bench", "--no-run", "--message-format=json").splitlines()
    [path] = filter(None, (json.loads(line).get("executable") for line in messages))
    return str(path)


def prepare_in_memory() -> None:
    """Builds the two things that are no binary of a package."""
    p.build_simdjson()
    in_memory_benchmark()


def in_memory_round() -> Round:
    """Criterion's median speed of each contender, in GB/s."""
    binaries = [in_memory_benchmark(), *p.IN_MEMORY_NATIVE.command]
    flags = "--bench --warm-up-time 0.02 --measurement-time 0.08 --sample-size 10 --nresamples 1001"
    for shape, binary in product(SHAPES, binaries):
        with tempfile.TemporaryDirectory() as home:
            variables = {"CRITERION_HOME": home, "SIMDJSON_CONTENDER": str(p.SIMDJSON_CONTENDER)}
            command = [*typed.on(CPUS[-1:]), binary, *flags.split(), f"^{shape}/"]
            # Criterion warns on stderr that these turns are short.
            subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)
            for folder in sorted(Path(home).glob("*/*/new"), key=lambda it: it.stat().st_mtime):
                about = json.loads((folder / "benchmark.json").read_text())
                time = json.loads((folder / "estimates.json").read_text())["median"]
                size = about["throughput"]["BytesDecimal"]
                yield shape, about["function_id"], size / time["point_estimate"]


def in_memory_tables(grid: Grid) -> Tables:
    """Speeds, and the two ratios to simdjson."""

    def part(shapes: list[str]) -> str:
        rows = [grid[shape] for shape in shapes]
        body = [[name, *(show(plain, row[name]) for row in rows)] for name in rows[0]]
        for ours, theirs in (LAZY, ON_DEMAND), (STRICT, DOM):
            body.append([f"**{ours} ÷ {theirs}**", *(ratio(it[ours], it[theirs]) for it in rows)])
        return table(["GB/s", *(f"`{shape}`" for shape in shapes)], body)

    chart = "![Speed in memory](charts/in-memory.svg)"
    return {"in-memory": f"{chart}\n\n{part(SHAPES[:5])}\n\n{part(SHAPES[5:])}"}


def bench(commands: dict[str, list[str]], flags: str) -> Iterator[tuple[str, Any]]:
    """The result of `linewire bench` for each command."""
    words = [word for command in commands.values() for word in (":::", *command)][1:]
    with tempfile.TemporaryDirectory() as folder:
        command = [*p.LINEWIRE.command, "bench", *flags.split(), "--json", "--", *words]
        run = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, timeout=p.PATIENCE)
    if not run.stdout:
        run.check_returncode()
    [scenario] = json.loads(run.stdout)["scenarios"]
    for name, result in zip(commands, scenario["results"], strict=True):
        if result["error"]:
            raise subprocess.SubprocessError(f"{name}: {result['error']}")
        yield name, result


RELAY = "`cat`, server, `cat`"
FORWARDING = {
    "Calls a second, 40 B": ("--mode pipelined --size 40", "calls_per_second"),
    "Calls a second, 64 KiB": ("--mode pipelined --size 64KiB", "calls_per_second"),
    "Round trip, 40 B": ("--mode round-trip --size 40", "p50_ns"),
}


def forwarding_round() -> Round:
    """`linewire serve` behind each thing that passes its traffic on."""
    serve = [*p.LINEWIRE.command, "serve"]
    commands = {
        RELAY: ["sh", "-c", f"cat | {shlex.join(serve)} | cat"],
        "The `gateway` example": [*p.GATEWAY.command, *serve],
        "`tap`, recording": [*p.LINEWIRE.command, "tap", "--record", "tap.jsonl", "--", *serve],
    }
    for row, (flags, member) in FORWARDING.items():
        for name, result in bench(commands, f"{flags} --rounds 3 --time 40ms --warm-up 40ms"):
            yield row, name, result[member]["median"]


ECHO = [p.CAT, POOLED, INLINE, NAIVE, p.RMCP_ON_OURS, RMCP, p.RMCP_STDIO, *p.SDKS]


def sdks_round() -> Round:
    """An echo of 40 bytes, which the official SDKs' servers have too."""
    commands = {name: SERVERS[name].command for name in ECHO}
    for transport in ("pipe", "socket"):
        flags = f"--mode pipelined --size 40 --transport {transport} --rounds 3 --time 60ms"
        for name, result in bench(commands, f"{flags} --warm-up 500ms"):
            yield f"Calls a second, {transport}s", name, result["calls_per_second"]["median"]
    for name, result in bench(commands, "--mode start-up --rounds 1"):
        yield "Start-up", name, result["start_up_ns"]["median"]
        yield "Idle memory", name, result["idle_memory_bytes"]


LARGE = [POOLED, INLINE, NAIVE]


def large_round() -> Round:
    """One long line at a time."""
    commands = {name: SERVERS[name].command for name in LARGE}
    for name, result in bench(commands, "--mode round-trip --size 1MiB --rounds 5 --time 40ms"):
        yield "Round trip, 1 MiB", name, result["p50_ns"]["median"]
    flags = "--mode round-trip --size 32MiB --rounds 1 --calls 1 --warm-up 0s --settle 3s"
    for name, result in bench(commands, flags):
        yield "Peak memory, 32 MiB", name, result["peak_memory_bytes"]
        yield "Idle memory afterwards", name, result["idle_memory_bytes"]


def latency_round() -> Round:
    """The latency benchmark pins and interleaves its contenders itself."""
    command = [*p.LATENCY.command, *SERVERS[INLINE].command]
    for line in p.output(command, timeout=p.PATIENCE).splitlines():
        row, column, value = line.split("\t")
        yield row, column, float(value)


def latency_tables(grid: Grid) -> Tables:
    """Each figure is a ratio to `cat`'s, in the rows that have one."""

    def cell(row: str, name: str) -> str:
        samples = grid[row]
        if name not in samples:
            return ""
        if name != p.CAT and p.CAT in samples:
            return ratio(samples[name], samples[p.CAT])
        return show(unit_of(row), samples[name])

    names = next(iter(grid.values()))
    body = [[row, *(cell(row, name) for name in names)] for row in grid]
    return {"latency": table(["Work", *names], body)}


def unit_of(row: str) -> Unit:
    """The unit that a row's name implies."""
    return plain if row.startswith("Calls") else memory if "memory" in row else duration


def absolute(grid: Grid) -> str:
    """Every figure in its own unit."""
    return by_contender("Server", grid, lambda row, name: show(unit_of(row), grid[row][name]))


SECTIONS = {
    "typed": Section([p.LOAD, *servers(TYPED)], 7, typed_round, typed_tables),
    "instructions": Section(
        [p.LOAD, *p.COUNTED.values()], 1, instructions_round, instructions_tables
    ),
    "round-trip": Section(
        [p.LOAD, *servers(ROUND_TRIP)],
        9,
        round_trip_round,
        lambda it: {"round-trip": against("Round trip", NAIVE, it, lambda _: duration)},
    ),
    "cores": Section(
        [p.LOAD],
        7,
        cores_round,
        lambda it: {"cores": against("Calls a second", "One core", it, lambda _: plain)},
    ),
    "client": Section(
        [SERVERS[INLINE], *p.CLIENTS.values()],
        7,
        client_round,
        lambda it: {"client": against("Calls a second", p.RMCP_CLIENT, it, lambda _: plain)},
    ),
    "in-memory": Section(
        [p.IN_MEMORY_NATIVE],
        5,
        in_memory_round,
        in_memory_tables,
        prepare_in_memory,
    ),
    "forwarding": Section(
        [p.LINEWIRE, p.GATEWAY],
        9,
        forwarding_round,
        lambda it: {"forwarding": against("In front of the server", RELAY, it, unit_of)},
    ),
    "latency": Section([p.LATENCY, SERVERS[INLINE]], 21, latency_round, latency_tables),
    "sdks": Section([p.LINEWIRE, *servers(ECHO)], 3, sdks_round, lambda it: {"sdks": absolute(it)}),
    "large": Section(
        [p.LINEWIRE, *servers(LARGE)], 2, large_round, lambda it: {"large": absolute(it)}
    ),
}
