"""What the servers on both Python SDKs do, apart from their SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

NOTE_URI = "linewire://note"
STEP_MS = 50


@dataclass
class State:
    """All that a server remembers."""

    note: str = ""
    subscribed: bool = False
    cancellations: int = 0


state = State()


async def echo(text: str) -> str:
    """Returns the text."""
    return text


async def blob(bytes: int) -> str:
    """Returns a text of that length."""
    return "x" * bytes


async def cancelled() -> str:
    """Says how many calls of sleep were cancelled."""
    return str(state.cancellations)


def read_note() -> str:
    """The text last given to the tool note."""
    return state.note


def greet(name: str) -> str:
    """Asks for a greeting."""
    return f"Greet {name}."


async def sleep(ms: int, report: Callable[[float, float], Awaitable[None]]) -> str:
    """Waits, reporting progress, and counts its cancellation."""
    try:
        for done in range(0, ms, STEP_MS):
            await report(done, ms)
            await asyncio.sleep(STEP_MS / 1000)
    except asyncio.CancelledError:
        state.cancellations += 1
        raise
    return f"slept {ms} ms"
