"""Runs every pair of a client and a server whose name holds all the arguments."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import scenarios, witness
from .client import Client, Failed, connect, expect
from .programs import LEGACY, LINEWIRE, README_SERVER, Program, official, rust, sdks

Wrapper = Callable[[list[str], Path], list[str]]


@dataclass(frozen=True)
class Pair:
    """One session."""

    client: Program
    server: Program
    revision: str
    scenario: Callable[[Client, Path], None]
    wrappers: tuple[Wrapper, ...]
    checks: tuple[Callable[[Path], object], ...]

    @property
    def name(self) -> str:
        """What the arguments choose from."""
        tap = " (tap)" if witness.tapped in self.wrappers else ""
        return f"{self.revision}  {self.client.name} -> {self.server.name}{tap}"

    def run(self, folder: Path) -> None:
        """Raises if either side fails."""
        command = self.server.command
        for wrap in self.wrappers:
            command = wrap(command, folder)
        # Only a server of both eras is asked for less than the client's best.
        both = len(self.server.revisions) > 1
        wanted = self.revision if both else self.client.revisions[-1]
        with connect(self.client, wanted, command, folder / "stderr") as client:
            expect("the revision", client.revision, self.revision)
            self.scenario(client, folder)
        for check in self.checks:
            check(folder)


def allowing(command: list[str], folder: Path) -> list[str]:
    """Gives server-filesystem its folder."""
    return [*command, str(folder)]


def pairs() -> Iterator[Pair]:
    """Their clients with our server, then our client with their servers."""
    exits, copies, taps = witness.noting_exit, witness.copying, witness.tapped
    exited = witness.check_exit

    serve = Program("linewire", [LINEWIRE, "serve"])
    recorded = (exited, witness.check_recording, witness.check_cancellation)
    for client in [*sdks("client"), Program("rmcp", [rust("rmcp-client")])]:
        for revision in client.revisions:
            scenario = scenarios.linewire_serve
            yield Pair(client, serve, revision, scenario, (exits,), (exited,))
            yield Pair(client, serve, revision, scenario, (exits, copies, taps), recorded)

    readme = Program("readme", [README_SERVER])
    for client in sdks("client"):
        for revision in client.revisions:
            yield Pair(client, readme, revision, scenarios.readme, (exits,), (exited,))

    ours = Program("linewire", [rust("linewire-client")])
    rmcp = Program("rmcp", [rust("rmcp-server"), "stdio"])
    for server in [*sdks("server"), rmcp]:
        for revision in server.revisions:
            yield Pair(ours, server, revision, scenarios.sdk_server, (exits,), (exited,))
    server = official("server-everything")
    checks = (witness.cancelled_call,)
    yield Pair(ours, server, server.revisions[0], scenarios.everything, (copies,), checks)
    server = official("server-filesystem")
    yield Pair(
        ours, server, server.revisions[0], scenarios.filesystem, (allowing, exits), (exited,)
    )

    server = Program("rmcp-on-linewire", [rust("rmcp-server"), "linewire"])
    for client in sdks("client"):
        revision = client.revisions[-1]
        # On any transport rmcp lets an open subscription delay its exit past a client's patience.
        ends = (exited,) if revision == LEGACY else ()
        yield Pair(client, server, revision, scenarios.sdk_server, (exits,), ends)


def judge(pair: Pair) -> bool:
    """Runs a pair and prints its verdict."""
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        try:
            pair.run(folder)
        except (Failed, LookupError, OSError, ValueError, subprocess.SubprocessError) as error:
            stderr = (folder / "stderr").read_text(errors="replace")[-2000:]
            print(f"FAIL  {pair.name}\n{type(error).__name__}: {error}\n{stderr}", flush=True)
            return False
    print(f"ok    {pair.name:<50} {time.monotonic() - start:5.1f} s\n", end="", flush=True)
    return True


def main() -> int:
    """Returns the exit code."""
    chosen = [pair for pair in pairs() if all(word in pair.name for word in sys.argv[1:])]
    if not chosen:
        print("error: no pair has such a name", file=sys.stderr)
        return 2
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        passed = sum(pool.map(judge, chosen))
    print(f"{passed} of {len(chosen)} pairs passed")
    return int(passed < len(chosen))


sys.exit(main())
