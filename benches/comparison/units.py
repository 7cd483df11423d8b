"""Figures as people read them."""

from collections.abc import Callable, Sequence
from typing import Any

Unit = Callable[[float], str]


def digits(value: float) -> str:
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{2 if rounded < 10 else 1 if rounded < 100 else 0}f}"


def scaled(value: float, step: int, units: Sequence[str]) -> str:
    """In the largest unit that fits."""
    for unit in units[:-1]:
        if float(f"{value:.3g}") < step:
            return f"{digits(value)} {unit}"
        value /= step
    return f"{digits(value)} {units[-1]}"


def nanoseconds(value: float) -> str:
    """A time."""
    return scaled(value, 1000, ["ns", "µs", "ms", "s"])


def mebibytes(value: float) -> str:
    """An amount of memory."""
    return f"{digits(value / 2**20)} MiB"


def gigabytes(value: float) -> str:
    """Bytes a second, as GB/s without the unit."""
    return digits(value / 1e9) if value >= 1e9 else f"{value / 1e9:.3f}"


def share(value: float) -> str:
    """A percentage."""
    return f"{value:.0%}"


def times(value: float) -> str:
    """A ratio."""
    return f"{digits(value)}×"


def median(figure: Any) -> float:
    """Of a figure that may have a spread."""
    return float(figure["median"] if isinstance(figure, dict) else figure)


def with_spread(unit: Unit, figure: Any) -> str:
    """The median, and half the range of the rounds."""
    half = (figure["max"] - figure["min"]) / 2 / figure["median"]
    return f"{unit(figure['median'])} ±{half:.0%}"
