"""The ratios that linewire aims for, and whether a run reaches them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .rows import BUSY, CAT, NAIVE, ON_OURS, OURS, PIPES, POOLED, STDIO, TAPPED
from .units import mebibytes, median, times

RATE, P50 = "calls_per_second", "p50_ns"

# Row, figure, work, who, against whom, and the least ratio. Times are inverted, so that more
# is always better: "within 1.3 times the time" is 1 / 1.3.
RATIOS: list[tuple[str, str, str, str, str, float | None]] = [
    ("pipelined-40", RATE, "Pipelined, 40 B", OURS, NAIVE, 7),
    ("pipelined-40", RATE, "Pipelined, 40 B", OURS, STDIO, 75),
    ("pipelined-40", RATE, "Pipelined, 40 B, pooled tool", POOLED, NAIVE, None),
    ("pipelined-4k", RATE, "Pipelined, 4 KiB", OURS, NAIVE, 5),
    ("pipelined-4k", RATE, "Pipelined, 4 KiB", OURS, CAT, 0.6),
    ("round-trip-1m", P50, "Round trip, 1 MiB", OURS, NAIVE, 4),
    ("round-trip-40", P50, "Round trip, 40 B", OURS, NAIVE, 1),
    ("round-trip-40", P50, "Round trip, 40 B", OURS, CAT, 1 / 1.3),
    ("round-trip-40", P50, "Round trip, 40 B", OURS, STDIO, 6),
    ("round-trip-40", P50, "Round trip, 40 B, busy-polling", BUSY, CAT, 1),
    ("round-trip-40", P50, "Round trip, 40 B, pooled tool", POOLED, NAIVE, None),
    ("pipelined-40", RATE, "rmcp on linewire, pipelined, 40 B", ON_OURS, STDIO, 2),
    ("pipelined-40", RATE, "rmcp on linewire, pipelined, 40 B", ON_OURS, PIPES, 1),
    ("client", RATE, "Client, pipelined, 40 B", "linewire client", "rmcp client", 10),
    ("tap", RATE, "Through tap, pipelined, 4 KiB", TAPPED, OURS, 0.5),
    ("start-up", "start_up_ns", "Start-up", OURS, NAIVE, 1 / 1.5),
]

IDLE_LIMIT = 5 * 2**20


@dataclass(frozen=True)
class Verdict:
    """One line of the summary."""

    work: str
    against: str
    measured: str
    goal: str = ""
    met: bool | None = None


def ratio(work: str, against: str, value: float, goal: float | None) -> Verdict:
    """Judges a ratio."""
    if goal is None:
        return Verdict(work, against, times(value))
    return Verdict(work, against, times(value), times(goal), value >= goal)


def lead(shape: Any, who: str, is_rival: Callable[[Any], bool]) -> tuple[float, str]:
    """How many times as fast `who` is on a shape as its fastest rival, and that rival."""
    speeds = {it["name"]: it["bytes_per_second"]["median"] for it in shape["contenders"]}
    rival = max((it["name"] for it in shape["contenders"] if is_rival(it)), key=speeds.__getitem__)
    return speeds[who] / speeds[rival], rival


def in_memory(shapes: list[Any]) -> Iterator[Verdict]:
    """The ratios of framing alone."""

    def is_peer(it: Any) -> bool:
        return bool(it["role"] == "peer")

    def worst(among: list[Any], who: str, is_rival: Callable[[Any], bool]) -> tuple[str, float]:
        (value, rival), name = min((lead(it, who, is_rival), it["name"]) for it in among)
        return f"{rival}, on `{name}`", value

    recorded = [it for it in shapes if it["name"] in ("real", "files")]
    for shape in recorded:
        work = f"In memory, `{shape['name']}`"
        yield ratio(work, NAIVE, lead(shape, OURS, lambda it: it["name"] == NAIVE)[0], 25)
        value, rival = lead(shape, OURS, is_peer)
        yield ratio(work, f"the fastest peer, {rival}", value, 2.5)
    made = [it for it in shapes if it not in recorded]
    yield ratio("In memory, the closest other shape", *worst(made, OURS, is_peer), 1.5)
    strict = worst(shapes, "linewire strict", lambda it: is_peer(it) and it["validates"])
    yield ratio("Strict mode, the closest shape", *strict, 1)


def verdicts(rows: dict[str, Any]) -> Iterator[Verdict]:
    """Every goal for which the run has figures."""

    def figure(row: str, name: str, key: str) -> float | None:
        results = rows.get(row, {}).get("results", [])
        return next((median(it[key]) for it in results if it["name"] == name), None)

    if "in-memory" in rows:
        yield from in_memory(rows["in-memory"]["shapes"])
    for row, key, work, who, rival, goal in RATIOS:
        if (ours := figure(row, who, key)) and (theirs := figure(row, rival, key)):
            against = "no tap" if rival == OURS else rival
            yield ratio(work, against, ours / theirs if key == RATE else theirs / ours, goal)
    for row, work in [("start-up", "Resident, idle"), ("memory", "Resident, after 32 MiB")]:
        if idle := figure(row, OURS, "idle_memory_bytes"):
            yield Verdict(work, "", mebibytes(idle), "under 5 MiB", idle < IDLE_LIMIT)
