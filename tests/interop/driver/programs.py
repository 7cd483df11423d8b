"""The commands of every client and server."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
INSTALLED = ROOT / "target/interop"

LEGACY = "2025-11-25"
MODERN = "2026-07-28"


@dataclass(frozen=True)
class Program:
    """A client or a server, and the revisions in which it is tested."""

    name: str
    command: list[str]
    revisions: tuple[str, ...] = (LEGACY, MODERN)


def rust(name: str, profile: str = "debug") -> str:
    """The path of a binary of this workspace."""
    return str(ROOT / "target" / profile / name)


LINEWIRE = os.environ.get("LINEWIRE_BIN") or rust("linewire")
"""The command under test."""
README_SERVER = rust("readme-server")


def sdks(role: str) -> list[Program]:
    """The TypeScript and Python SDKs in the role `client` or `server`."""

    def typescript(major: int) -> list[str]:
        return ["node", str(INSTALLED / f"node/dist/{role}{major}.js")]

    def python(major: int) -> list[str]:
        script = ROOT / f"tests/interop/python/{role}{major}.py"
        return [str(INSTALLED / f"python-{major}/bin/python"), str(script)]

    return [
        Program("typescript-1", typescript(1), (LEGACY,)),
        Program("typescript-2", typescript(2)),
        Program("python-1", python(1), (LEGACY,)),
        Program("python-2", python(2)),
    ]


def official(name: str) -> Program:
    """One of the protocol's reference servers."""
    script = INSTALLED / f"node/node_modules/@modelcontextprotocol/{name}/dist/index.js"
    return Program(name, ["node", str(script)], (LEGACY,))
