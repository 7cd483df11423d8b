"""The results as SVG charts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from . import units
from .units import Unit

WIDTH, NAMES, PLOT, LINE, HEAD, GAP = 480, 160, 235, 21, 52, 22
OURS, PEER, LIMIT, INK, FAINT = "#0b63c5", "#9aa4af", "#d9dee3", "#1f2328", "#59636e"


@dataclass(frozen=True)
class Panel:
    """Contenders with a figure each: bars from zero, or dots on a logarithmic scale."""

    title: str
    subtitle: str
    figures: dict[str, Any]
    unit: Unit
    logarithmic: bool = False

    @property
    def height(self) -> int:
        """In pixels."""
        return HEAD + LINE * len(self.figures) + GAP

    def place(self, value: float) -> float:
        """A value's x."""
        most: float = max(it["max"] for it in self.figures.values())
        if not self.logarithmic:
            return NAMES + PLOT * value / most
        least = min(it["min"] for it in self.figures.values()) / 1.5
        return NAMES + PLOT * math.log(value / least) / math.log(most / least)

    def draw(self) -> Iterator[str]:
        """The panel's elements, best contender first."""
        yield text(16, 26, self.title, 'font-size="15" font-weight="600"')
        yield text(16, 43, self.subtitle, f'font-size="11" fill="{FAINT}"')
        if self.logarithmic:
            yield from self.decades()
        order = sorted(self.figures.items(), key=lambda it: it[1]["median"])
        for n, (name, figure) in enumerate(order if self.logarithmic else reversed(order)):
            y = HEAD + LINE * n + LINE / 2
            low, middle, high = (self.place(figure[key]) for key in ("min", "median", "max"))
            is_ours, is_limit = "linewire" in name, name in ("cat", "memchr")
            colour = OURS if is_ours else LIMIT if is_limit else PEER
            weight = 'font-weight="600"' if is_ours else ""
            label = f"{name} (the limit)" if is_limit else name
            yield text(NAMES - 8, y + 4, label, f'text-anchor="end" {weight}')
            if self.logarithmic:
                yield f'<circle cx="{middle:.1f}" cy="{y}" r="6" fill="{colour}"/>'
            else:
                size = f'width="{max(middle - NAMES, 1):.1f}" height="15"'
                yield f'<rect x="{NAMES}" y="{y - 7.5}" {size} fill="{colour}"/>'
            yield f'<path d="M{low:.1f} {y}H{high:.1f}" stroke="{INK}"/>'
            yield text(max(high, middle + 3) + 6, y + 4, self.unit(figure["median"]), weight)

    def decades(self) -> Iterator[str]:
        """A line at each power of ten."""
        bottom = self.height - GAP
        for power in range(12):
            if NAMES <= (x := self.place(10**power)) <= NAMES + PLOT:
                yield f'<path d="M{x:.1f} {HEAD}V{bottom}" stroke="#eceff2"/>'
                label = f"{10 ** (power % 3)} {['ns', 'µs', 'ms', 's'][power // 3]}"
                style = f'text-anchor="middle" font-size="10" fill="{FAINT}"'
                yield text(x, bottom + 12, label, style)


def text(x: float, y: float, content: str, style: str) -> str:
    """A text element."""
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def chart(panels: list[Panel]) -> str:
    """Panels side by side, on white so that a dark page shows them too."""
    width, height = WIDTH * len(panels), max(panel.height for panel in panels)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12" fill="{INK}">',
        f"<title>{escape('; '.join(panel.title for panel in panels))}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    for n, panel in enumerate(panels):
        lines += [f'<g transform="translate({n * WIDTH})">', *panel.draw(), "</g>"]
    return "\n".join([*lines, "</svg>", ""])


def of_run(run: Any) -> dict[str, str]:
    """The charts, by file name."""
    rows = run["rows"]

    def figures(row: str, member: str) -> dict[str, Any]:
        return {it["name"]: it[member] for it in rows[row]["results"]}

    def rate(row: str, size: str) -> Panel:
        subtitle = "Calls a second over pipes; more is better"
        title = f"Pipelined echo calls, {size}"
        return Panel(title, subtitle, figures(row, "calls_per_second"), units.digits)

    def latency(row: str, size: str) -> Panel:
        subtitle = "Median time over pipes, logarithmic; less is better"
        title = f"One round trip, {size}"
        return Panel(title, subtitle, figures(row, "p50_ns"), units.nanoseconds, logarithmic=True)

    def framing(name: str, title: str) -> Panel:
        [shape] = (it for it in rows["in-memory"]["shapes"] if it["name"] == name)
        whole = (it for it in shape["contenders"] if it["role"] in ("ours", "peer"))
        speeds = {it["name"]: it["bytes_per_second"] for it in whole}
        subtitle = "GB/s to split lines and read their envelopes; more is better"
        return Panel(title, subtitle, speeds, units.gigabytes)

    recorded = framing("real", "In memory, recorded traffic")
    return {
        "in-memory.svg": chart([recorded, framing("small-id-last", "In memory, small messages")]),
        "pipelined.svg": chart([rate("pipelined-40", "40 B"), rate("pipelined-4k", "4 KiB")]),
        "round-trip.svg": chart(
            [latency("round-trip-40", "40 B"), latency("round-trip-1m", "1 MiB")]
        ),
    }
