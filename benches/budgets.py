"""Holds `linewire serve` and the typed tools to budgets that do not depend on the clock.

Each figure is the difference between a short and a long session, so start-up and warming
cancel out. Needs Linux, valgrind and strace.
"""

import argparse
import fcntl
import json
import math
import os
import platform
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .comparison import programs, typed

BUDGETS = Path(__file__).with_name("budgets.json")
[LINEWIRE] = programs.LINEWIRE.command
TYPED_SERVERS = {
    "tool": programs.SERVERS[programs.POOLED],
    "tool_on_loop": programs.SERVERS[programs.INLINE],
}

# Room for another compiler or C library. It is less than one more system call a round trip.
HEADROOM = 1.08
PIPE_SIZE = 2**20

CLIENT = {"name": "guard", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
SOURCE = 'if let Some(line) = queue.pop() {\n    send("next", line); // 次の行\n}\n'


class Failed(Exception):
    """A figure could not be taken."""


def request(number: int, method: str, params: object) -> bytes:
    """A line as the TypeScript SDK writes it."""
    message = {"method": method, "params": params, "jsonrpc": "2.0", "id": number}
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"


def pipe() -> tuple[int, int]:
    """A pipe that holds a whole session."""
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PIPE_SIZE)
    return reader, writer


def instructions(size: int, modern: bool, calls: int, log: Path) -> int:
    """Of a session of echo calls. All input waits in the pipe, so every run reads alike."""
    text = (SOURCE * size).encode()[:size].decode(errors="ignore")
    params = {"name": "echo", "arguments": {"text": text}} | ({"_meta": META} if modern else {})
    numbers = range(10_000, 10_000 + calls)
    opening = b"" if modern else request(0, "initialize", HELLO)
    session = opening + b"".join(request(number, "tools/call", params) for number in numbers)
    assert len(session) < PIPE_SIZE
    (stdin, requests), (replies, stdout) = pipe(), pipe()
    with open(requests, "wb") as file:
        file.write(session)
    command = [*typed.callgrind(log), LINEWIRE, "serve"]
    with subprocess.Popen(command, stdin=stdin, stdout=stdout) as server:
        os.close(stdin)
        os.close(stdout)
        server.wait(600)
    with open(replies, "rb") as file:
        echoes = [echo_of(line) for line in file.readlines()[0 if modern else 1 :]]
    if server.returncode or echoes != [(number, text) for number in numbers]:
        raise Failed("the server did not echo every call")
    return typed.total(log)


def channel(sockets: bool) -> tuple[int, int]:
    """A reading end and a writing end."""
    if not sockets:
        return os.pipe()
    reader, writer = socket.socketpair()
    return reader.detach(), writer.detach()


def wait_until(what: str, is_so: Callable[[], bool]) -> None:
    """Polls, with patience for a loaded machine."""
    deadline = time.monotonic() + 120
    while not is_so():
        if time.monotonic() > deadline:
            raise Failed(f"{what} did not happen")
        time.sleep(0.001)


def system_calls(sockets: bool, calls: int, log: Path) -> int:
    """Of a session of round trips. Each finds the server asleep, so every run counts alike."""
    (stdin, requests), (replies, stdout) = channel(sockets), channel(sockets)
    # With -D the server, not strace, is our child.
    strace = ["strace", "-D", "-f", "-c", "-U", "calls,name", "-o", str(log)]
    with (
        subprocess.Popen([*strace, LINEWIRE, "serve"], stdin=stdin, stdout=stdout) as server,
        open(requests, "wb", buffering=0) as sender,
        open(replies, "rb") as receiver,
    ):
        os.close(stdin)
        os.close(stdout)
        status = Path(f"/proc/{server.pid}/status")
        sender.write(request(0, "initialize", HELLO))
        receiver.readline()
        for number in range(1, calls + 1):
            wait_until("the server's sleep", lambda: "\nState:\tS" in status.read_text())
            params = {"name": "echo", "arguments": {"text": str(number)}}
            sender.write(request(number, "tools/call", params))
            if not (line := receiver.readline()) or echo_of(line) != (number, str(number)):
                raise Failed("the server did not echo every call")
    wait_until("strace's summary", lambda: "total" in log.read_text())
    [total] = re.findall(r"^\s*(\d+) total", log.read_text(), re.MULTILINE)
    return int(total)


def echo_of(line: bytes) -> tuple[int, str]:
    """A reply's id and text."""
    reply = json.loads(line)
    return reply["id"], reply["result"]["content"][0]["text"]


def per_call(session: Callable[[int, Path], int], calls: int) -> float:
    """What one more call costs, after a session of `calls`."""
    with tempfile.TemporaryDirectory() as folder:
        short, long = (session(n, Path(folder) / str(n)) for n in (calls, 2 * calls))
    return (long - short) / calls


def figures() -> Iterator[tuple[str, Callable[[], float]]]:
    """The name of each figure, and how it is taken."""
    for name, session, calls in [
        ("instructions a call, 40 B", partial(instructions, 40, False), 2000),
        ("instructions a call, 40 B, 2026-07-28", partial(instructions, 40, True), 1000),
        ("instructions a call, 4 KiB", partial(instructions, 4096, False), 100),
        ("instructions a call, 200 KiB", partial(instructions, 200 * 1024, False), 2),
        ("system calls a round trip, pipes", partial(system_calls, False), 100),
        ("system calls a round trip, sockets", partial(system_calls, True), 100),
    ]:
        yield name, partial(per_call, session, calls)
    old, new = typed.REVISIONS
    # A revision adds the same work to every call, which shows best on the smallest.
    for tool, revision in [("record", new), *((tool, old) for tool in typed.TOOLS)]:
        for kind, server in TYPED_SERVERS.items():
            name = f"instructions a call, {tool}, {kind}, {revision}"
            yield name, partial(typed.instructions, server, tool, revision)


def budget_for(figure: float) -> float:
    """The figure with headroom."""
    return round(figure * HEADROOM, 2) if figure < 100 else math.ceil(figure * HEADROOM)


def main() -> int:
    """Returns the exit code."""
    parser = argparse.ArgumentParser("benches/guard", description=__doc__)
    parser.add_argument("--update", action="store_true", help="add budgets, and lower them")
    parser.add_argument("--build-only", action="store_true", help="measure nothing")
    args = parser.parse_args()
    programs.build([programs.LINEWIRE, programs.LOAD, *TYPED_SERVERS.values()])
    if args.build_only:
        return 0

    stored = json.loads(BUDGETS.read_text())
    budgets = stored["budgets"].setdefault(platform.machine(), {})
    if not args.update and budgets.keys() != dict(figures()).keys():
        raise Failed(f"{platform.machine()} lacks budgets; make them with --update")
    over = False
    for name, take in figures():
        figure = take()
        if args.update:
            budgets[name] = min(budget_for(figure), budgets.get(name, math.inf))
        verdict = "ok" if figure <= budgets[name] else "OVER"
        over |= verdict != "ok"
        print(f"{verdict:<5} {name:<54} {figure:>12,.2f} of {budgets[name]:,}", flush=True)
    if args.update:
        BUDGETS.write_text(json.dumps(stored, indent=2) + "\n")
    return int(over)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")
