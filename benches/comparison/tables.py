"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from . import goals, units
from .rows import END_TO_END, NAIVE, OURS, STDIO
from .units import Unit

# Heading, member of a result, unit, and whether the spread is shown.
Column = tuple[str, str, Unit, bool]

RATE: Column = ("Calls/s", "calls_per_second", units.digits, True)
CPU: Column = ("CPU a call", "cpu_ns_per_call", units.nanoseconds, False)
PEAK: Column = ("Peak memory", "peak_memory_bytes", units.mebibytes, False)
IDLE: Column = ("Idle memory", "idle_memory_bytes", units.mebibytes, False)
THROUGHPUT: list[Column] = [
    RATE,
    ("MB/s", "bytes_per_second", lambda value: units.digits(value / 1e6), False),
    CPU,
    PEAK,
    ("Generator busy", "generator_load", units.share, False),
]
LATENCY: list[Column] = [
    ("p50", "p50_ns", units.nanoseconds, True),
    ("p99", "p99_ns", units.nanoseconds, False),
    ("p99.9", "p999_ns", units.nanoseconds, False),
    CPU,
    PEAK,
]


def table(head: Sequence[str], body: Iterable[Sequence[str]], words: int = 1) -> str:
    """A table whose first columns are words and the rest figures, aligned in a terminal too."""
    lines = [head, *body]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[n]) if n < words else cell.rjust(widths[n])
            for n, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    rule = ["-" * (width - 1) + ("-" if n < words else ":") for n, width in enumerate(widths)]
    return "\n".join(map(line, [head, rule, *lines[1:]]))


def results(title: str, entries: list[Any], columns: list[Column]) -> str:
    """One line a contender."""

    def cell(entry: Any, column: Column) -> str:
        _, member, unit, spread = column
        figure = entry[member]
        return units.with_spread(unit, figure) if spread else unit(units.median(figure))

    body = ([entry["name"], *(cell(entry, column) for column in columns)] for entry in entries)
    return table([title, *(column[0] for column in columns)], body)


def in_memory(shapes: list[Any]) -> str:
    """One column a shape."""
    names = [it["name"] for it in shapes[0]["contenders"]]

    def cell(shape: Any, name: str) -> str:
        [speed] = (it["bytes_per_second"] for it in shape["contenders"] if it["name"] == name)
        return units.with_spread(units.gigabytes, speed)

    body = ([name, *(cell(shape, name) for shape in shapes)] for name in names)
    return table(["GB/s", *(f"`{shape['name']}`" for shape in shapes)], body)


def summary(rows: dict[str, Any]) -> str:
    """Each ratio beside its goal."""
    words = {True: "yes", False: "**no**", None: ""}
    body = (
        [it.work, it.against, it.measured, it.goal, words[it.met]] for it in goals.verdicts(rows)
    )
    return table(["Work", "Against", "Measured", "Goal", "Met"], body, words=2)


def headline(rows: dict[str, Any]) -> str:
    """The README's few figures."""

    def line(work: str, figures: dict[str, float], unit: Unit, sign: int) -> list[str]:
        def rival(name: str) -> str:
            if name not in figures:
                return ""
            lead = (figures[OURS] / figures[name]) ** sign
            return f"{unit(figures[name])} ({units.times(lead)})"

        return [work, f"**{unit(figures[OURS])}**", rival(NAIVE), rival(STDIO)]

    def end_to_end(name: str, member: str, unit: Unit, sign: int) -> list[str]:
        figures = {it["name"]: units.median(it[member]) for it in rows[name]["results"]}
        return line(END_TO_END[name].title, figures, unit, sign)

    [real] = (it for it in rows["in-memory"]["shapes"] if it["name"] == "real")
    speeds = {it["name"]: units.median(it["bytes_per_second"]) for it in real["contenders"]}
    body = [line("Framing recorded traffic", speeds, lambda it: f"{units.gigabytes(it)} GB/s", 1)]
    for name in ("pipelined-40", "pipelined-4k"):
        body.append(end_to_end(name, RATE[1], lambda it: f"{units.digits(it)} calls/s", 1))
    for name in ("round-trip-40", "round-trip-1m"):
        body.append(end_to_end(name, "p50_ns", units.nanoseconds, -1))
    return table(["Work", OURS, f"{NAIVE} (our lead)", "rmcp `stdio()` (our lead)"], body)


def of_row(name: str, row: Any) -> dict[str, str]:
    """A row's tables, by their names in the docs."""
    if name == "in-memory":
        first = [it for it in row["shapes"] if it["name"].endswith("-first")]
        last = [it for it in row["shapes"] if it["name"].endswith("-last")]
        recorded = [it for it in row["shapes"] if it not in first + last]
        checks = ([it["name"], it["checks"]] for it in row["shapes"][0]["contenders"])
        return {
            "in-memory-checks": table(["Contender", "What it checks"], checks, words=2),
            "in-memory": "\n\n".join(in_memory(it) for it in (recorded, last, first) if it),
        }
    if name == "client":
        return {name: results("Pipelined, 40 B", row["results"], [RATE])}
    columns = {
        "pipelined": THROUGHPUT,
        "start-up": [("First reply", "start_up_ns", units.nanoseconds, True), IDLE],
    }.get(row["mode"], LATENCY)
    title = END_TO_END[name].title
    return {name: results(title, row["results"], [PEAK, IDLE] if name == "memory" else columns)}


def of_run(run: Any) -> dict[str, str]:
    """Every table that a run has figures for."""
    rows = run["rows"]
    kernel = f", kernel `{rows['in-memory']['kernel']}`" if "in-memory" in rows else ""
    machine = (
        "Measured on {date} on {cpu}{kernel}: {system}, Rust {rust}, Node {node}, Python {python}."
    ).format(kernel=kernel, **run["machine"])
    parts = {key: text for name, row in rows.items() for key, text in of_row(name, row).items()}
    return {"machine": machine, **parts, "summary": summary(rows), "headline": headline(rows)}
