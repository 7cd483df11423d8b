"""Holds `linewire serve` to budgets that do not depend on the clock.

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
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUDGETS = ROOT / "benches/budgets.json"
LINEWIRE = str(ROOT / "target/release/linewire")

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
    callgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={log}"]
    with subprocess.Popen([*callgrind, LINEWIRE, "serve"], stdin=stdin, stdout=stdout) as server:
        os.close(stdin)
        os.close(stdout)
        server.wait(600)
    with open(replies, "rb") as file:
        echoes = [echo_of(line) for line in file.readlines()[0 if modern else 1 :]]
    if server.returncode or echoes != [(number, text) for number in numbers]:
        raise Failed("the server did not echo every call")
    return count(r"^summary: (\d+)", log)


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
    return count(r"^\s*(\d+) total", log)


def echo_of(line: bytes) -> tuple[int, str]:
    """A reply's id and text."""
    reply = json.loads(line)
    return reply["id"], reply["result"]["content"][0]["text"]


def count(pattern: str, log: Path) -> int:
    """The total in a tool's log."""
    found = re.search(pattern, log.read_text(), re.MULTILINE)
    if not found:
        raise Failed(f"the tool's log has no line like {pattern}")
    return int(found[1])


# The session, and the calls in its short form.
FIGURES: dict[str, tuple[Callable[[int, Path], int], int]] = {
    "instructions a call, 40 B": (partial(instructions, 40, False), 2000),
    "instructions a call, 40 B, 2026-07-28": (partial(instructions, 40, True), 1000),
    "instructions a call, 4 KiB": (partial(instructions, 4096, False), 100),
    "instructions a call, 200 KiB": (partial(instructions, 200 * 1024, False), 2),
    "system calls a round trip, pipes": (partial(system_calls, False), 100),
    "system calls a round trip, sockets": (partial(system_calls, True), 100),
}


def per_call(session: Callable[[int, Path], int], calls: int) -> float:
    """What one more call costs."""
    with tempfile.TemporaryDirectory() as folder:
        short, long = (session(n, Path(folder) / str(n)) for n in (calls, 2 * calls))
    return (long - short) / calls


def budget_for(figure: float) -> float:
    """The figure with headroom."""
    return round(figure * HEADROOM, 2) if figure < 100 else math.ceil(figure * HEADROOM)


def main() -> int:
    """Returns the exit code."""
    parser = argparse.ArgumentParser("benches/guard", description=__doc__)
    parser.add_argument("--update", action="store_true", help="rewrite the budgets from this run")
    parser.add_argument("--no-build", action="store_true", help="use what is built")
    args = parser.parse_args()
    if not args.no_build:
        build = "cargo build --release --locked --target-dir target -p linewire-cli"
        subprocess.run(build.split(), cwd=ROOT, check=True)

    stored = json.loads(BUDGETS.read_text())
    budgets = stored["budgets"].setdefault(platform.machine(), {})
    if not args.update and budgets.keys() != FIGURES.keys():
        raise Failed(f"{platform.machine()} lacks budgets; make them with --update")
    over = False
    for name, (session, calls) in FIGURES.items():
        figure = per_call(session, calls)
        if args.update:
            budgets[name] = budget_for(figure)
        verdict = "ok" if figure <= budgets[name] else "OVER"
        over |= verdict != "ok"
        print(f"{verdict:<5} {name:<40} {figure:>12,.2f} of {budgets[name]:,}", flush=True)
    if args.update:
        BUDGETS.write_text(json.dumps(stored, indent=2) + "\n")
    return int(over)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failed, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"error: {error}")
