"""Figures as people read them: a median, and no more digits than its spread supports."""

import math
import statistics
from collections.abc import Callable, Sequence

Samples = list[float]
"""One value for each round."""
Grid = dict[str, dict[str, Samples]]
"""Samples by row and then by column."""
Unit = Callable[[float, int], str]
"""Writes a value with a number of significant digits."""


def spread(samples: Samples) -> float:
    """Half the interquartile range, as a share of the median."""
    if len(samples) < 2:
        return 0
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / 2 / median


def plain(value: float, digits: int) -> str:
    """A number with no unit."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(0, digits - 1 - math.floor(math.log10(rounded)))}f}"


def duration(nanoseconds: float, digits: int) -> str:
    """A time."""
    if nanoseconds < 1e6:
        return f"{plain(nanoseconds / 1e3, digits)} µs"
    return f"{plain(nanoseconds / 1e6, digits)} ms"


def memory(size: float, digits: int) -> str:
    """An amount of memory."""
    if size < 2**20:
        return f"{plain(size / 2**10, digits)} KiB"
    return f"{plain(size / 2**20, digits)} MiB"


def times(value: float, digits: int) -> str:
    """A ratio."""
    return f"{plain(value, digits)}×"


def show(unit: Unit, samples: Samples) -> str:
    """The median, followed by its spread where that is 5% or more.

    Its last digit is in the place of the spread's first: 1.143 ± 0.02 is shown as 1.14, and
    1.143 ± 0.2 as 1.1. A few samples say little about the spread, so they get two digits at most.
    """
    median, share = statistics.median(samples), spread(samples)
    digits = 3 if len(samples) >= 5 else 2
    if share:
        supported = 1 + math.floor(math.log10(median)) - math.floor(math.log10(share * median))
        digits = max(1, min(digits, supported))
    return unit(median, digits) + (f" ±{share:.0%}" if share >= 0.05 else "")


def ratio(above: Samples, below: Samples) -> str:
    """The ratio is taken within each round, so that the machine's drift cancels out."""
    return show(times, [a / b for a, b in zip(above, below, strict=True)])


def table(head: Sequence[str], body: Sequence[Sequence[str]]) -> str:
    """A Markdown table of names and then figures, which is aligned in a terminal too."""
    widths = [max(3, *map(len, column)) for column in zip(head, *body, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return f"| {' | '.join([cells[0].ljust(widths[0]), *rest])} |"

    return "\n".join(map(line, [head, rule, *body]))
