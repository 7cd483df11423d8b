"""A client in a process of its own, steered over its stdin and stdout."""

import json
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .programs import Program

PATIENCE = 120.0
"""Seconds for a whole session, generous enough for a loaded machine."""


class Failed(Exception):
    """A peer did not do what it should."""


def expect(what: str, found: object, wanted: object) -> None:
    """Fails unless the two are equal."""
    if found != wanted:
        raise Failed(f"{what}: found {found!r:.300}, wanted {wanted!r:.300}")


def eventually(what: str, happened: Callable[[], bool]) -> None:
    """Waits for something that no reply announces."""
    deadline = time.monotonic() + PATIENCE / 4
    while not happened():
        if time.monotonic() > deadline:
            raise Failed(f"{what} never happened")
        time.sleep(0.02)


class Client:
    """A connected client."""

    def __init__(self, name: str, process: subprocess.Popen[bytes]) -> None:
        self.name = name
        assert process.stdin and process.stdout
        self._steps, self._answers = process.stdin, process.stdout
        self.revision: str = self._answer("connect")["ok"]

    def attempt(self, op: str, params: object = None) -> dict[str, Any]:
        """Performs a step that may fail."""
        step = {"op": op} if params is None else {"op": op, "params": params}
        self._steps.write(json.dumps(step).encode() + b"\n")
        self._steps.flush()
        return self._answer(op)

    def ask(self, op: str, params: object = None) -> Any:
        """Performs a step that must succeed."""
        answer = self.attempt(op, params)
        if "error" in answer:
            raise Failed(f"{op} {params!r:.200}: {answer['error']}")
        return answer["ok"]

    def text(self, tool: str, **arguments: object) -> str:
        """Calls a tool that returns a text."""
        return text_of(self.ask("call", call(tool, **arguments)))

    def _answer(self, op: str) -> dict[str, Any]:
        line = self._answers.readline()
        if not line:
            raise Failed(f"{op}: the client died, or was killed after {PATIENCE:.0f} s")
        answer: dict[str, Any] = json.loads(line)
        return answer


def call(tool: str, /, **arguments: object) -> dict[str, object]:
    """The params of a tool call or a prompt."""
    return {"name": tool, "arguments": arguments}


def text_of(result: Any) -> str:
    """The text of a tool's good result."""
    if result.get("isError"):
        raise Failed(f"a tool error: {result!r:.300}")
    return str(result["content"][0]["text"])


@contextmanager
def connect(client: Program, revision: str, server: list[str], log: Path) -> Iterator[Client]:
    """Has `client` launch `server`, and shut it down afterwards.

    For its newest revision a client is left to probe, so that a legacy server makes it fall back.
    """
    era = "auto" if revision == client.revisions[-1] else "legacy"
    command, pipe = [*client.command, era, *server], subprocess.PIPE
    with (
        log.open("wb") as stderr,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr) as process,
    ):
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield Client(client.name, process)
            process.communicate()
            expect("the client's exit code", process.returncode, 0)
        finally:
            watchdog.cancel()
            process.kill()
