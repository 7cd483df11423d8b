"""Wrappers around a server's command that keep evidence, and the checks on that evidence.

A client may launch a server twice, first to probe it, so each launch has files of its own.
"""

import json
import subprocess
from pathlib import Path
from typing import Any

from .client import Failed, expect
from .programs import LINEWIRE


def noting_exit(command: list[str], folder: Path) -> list[str]:
    """Notes the server's exit code. The server keeps the client's own pipes or sockets."""
    script = 'echo $$ > "$0/last"; "$@"; echo $? > "$0/$$.exit"'
    return ["sh", "-c", script, str(folder), *command]


def copying(command: list[str], folder: Path) -> list[str]:
    """Keeps a copy of both streams."""
    script = 'tee "$0/$$.client" | "$@" | tee "$0/$$.server"'
    return ["sh", "-c", script, str(folder), *command]


def tapped(command: list[str], folder: Path) -> list[str]:
    """Puts `linewire tap` in front."""
    return [LINEWIRE, "tap", "--record", str(folder / "tap.jsonl"), "--", *command]


def largest(folder: Path, pattern: str) -> Path:
    """The file of the real session, not the probe's."""
    return max(folder.glob(pattern), key=lambda path: path.stat().st_size)


def check_exit(folder: Path) -> None:
    """The server must have exited by itself, with 0."""
    note = folder / f"{(folder / 'last').read_text().strip()}.exit"
    if not note.exists():
        raise Failed("the server had to be killed")
    expect("the server's exit code", note.read_text().strip(), "0")


def check_recording(folder: Path) -> None:
    """The recording must give back what `tee` saw."""
    for side in ("client", "server"):
        command = [LINEWIRE, "inspect", str(largest(folder, "tap*")), "--extract", side]
        stream = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        expect(f"the recorded {side}", stream, largest(folder, f"*.{side}").read_bytes())


def messages(folder: Path, side: str) -> list[Any]:
    """All that one side wrote."""
    return [json.loads(line) for line in largest(folder, f"*.{side}").read_bytes().splitlines()]


def cancelled_call(folder: Path) -> object:
    """The id of the one tool call that the client cancelled on the wire."""
    sent = messages(folder, "client")
    calls = {it["id"] for it in sent if it.get("method") == "tools/call"}
    notes = [it["params"] for it in sent if it.get("method") == "notifications/cancelled"]
    cancelled = [it["requestId"] for it in notes if it["requestId"] in calls]
    expect("cancellations on the wire", len(cancelled), 1)
    return cancelled[0]


def check_cancellation(folder: Path) -> None:
    """A cancelled call gets no reply, not even the error that ends running calls at EOF."""
    cancelled = cancelled_call(folder)
    replies = [it for it in messages(folder, "server") if it.get("id") == cancelled]
    expect("replies to the cancelled call", replies, [])
