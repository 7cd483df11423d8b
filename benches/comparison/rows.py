"""What is compared with what, under which load."""

from dataclasses import dataclass

from tests.interop.driver.programs import rust, sdks

LINEWIRE = rust("linewire", "release")
SERVE = [LINEWIRE, "serve"]
RMCP = rust("rmcp-server", "release")

OURS = "linewire"
BUSY = "linewire busy-polling"
POOLED = "linewire pooled"
TAPPED = "linewire through tap"
ON_OURS = "rmcp on linewire"
NAIVE = "naive serde"
STDIO = "rmcp stdio()"
PIPES = "rmcp stdio_pipes()"
CAT = "cat"
TS1, TS2, PY1, PY2 = "TypeScript SDK 1", "TypeScript SDK 2", "Python SDK 1", "Python SDK 2"

SERVERS = {
    CAT: ["cat"],
    OURS: SERVE,
    BUSY: [*SERVE, "--busy-poll", "200"],
    POOLED: [rust("linewire-pooled", "release")],
    TAPPED: [LINEWIRE, "tap", "--record", "recording.jsonl", "--", *SERVE],
    NAIVE: [rust("naive", "release")],
    ON_OURS: [RMCP, "linewire"],
    PIPES: [RMCP, "pipes"],
    STDIO: [RMCP, "stdio"],
    **{name: it.command for name, it in zip((TS1, TS2, PY1, PY2), sdks("server"), strict=True)},
}

CLIENTS = {
    "linewire client": [rust("linewire-client", "release"), "rate", *SERVE],
    "rmcp client": [rust("rmcp-client", "release"), "rate", *SERVE],
}

RUST = (OURS, POOLED, NAIVE, ON_OURS, PIPES, STDIO)
ALL = (CAT, *RUST, TS1, TS2, PY1, PY2)
# On sockets stdio_pipes() is stdio().
ON_SOCKETS = (CAT, OURS, NAIVE, ON_OURS, STDIO, TS2, PY2)


@dataclass(frozen=True)
class Row:
    """One run of `linewire bench`."""

    title: str
    flags: str
    servers: tuple[str, ...] = ALL


def load(mode: str, size: str, more: str = "", warm_up: str = "300ms") -> str:
    """The flags of a timed load."""
    return f"--mode {mode} --size {size} --rounds 15 --time 30ms --warm-up {warm_up} {more}"


SOCKET = "--transport socket"

END_TO_END = {
    "pipelined-40": Row("Pipelined, 40 B", load("pipelined", "40")),
    "pipelined-4k": Row("Pipelined, 4 KiB", load("pipelined", "4KiB")),
    "round-trip-40": Row("Round trip, 40 B", load("round-trip", "40"), (CAT, BUSY, *ALL[1:])),
    "round-trip-1m": Row("Round trip, 1 MiB", load("round-trip", "1MiB")),
    "sockets-pipelined-40": Row("Pipelined, 40 B", load("pipelined", "40", SOCKET), ON_SOCKETS),
    "sockets-pipelined-4k": Row("Pipelined, 4 KiB", load("pipelined", "4KiB", SOCKET), ON_SOCKETS),
    "sockets-round-trip-40": Row("Round trip, 40 B", load("round-trip", "40", SOCKET), ON_SOCKETS),
    "sockets-round-trip-1m": Row(
        "Round trip, 1 MiB", load("round-trip", "1MiB", SOCKET), ON_SOCKETS
    ),
    "modern": Row(
        "Pipelined, 40 B, 2026-07-28",
        load("pipelined", "40", "--protocol 2026-07-28"),
        (CAT, OURS, ON_OURS, PIPES, STDIO, TS2, PY2),
    ),
    "fixed-rate": Row(
        "10,000 calls a second, 40 B",
        load("fixed-rate", "40", "--rate 10000"),
        (CAT, BUSY, *RUST),
    ),
    # The generator leaves the server one CPU on a small machine, which tap then shares.
    "tap": Row("Pipelined, 4 KiB", load("pipelined", "4KiB", warm_up="50ms"), (OURS, TAPPED)),
    "start-up": Row("Start-up", "--mode start-up --rounds 51", (OURS, NAIVE, ON_OURS, STDIO)),
    "start-up-sdks": Row("Start-up", "--mode start-up --rounds 3", (TS1, TS2, PY1, PY2)),
    # The other servers refuse a line this long, or take seconds over it.
    "memory": Row(
        "One call of 32 MiB",
        "--mode round-trip --size 32MiB --rounds 1 --calls 1 --warm-up 0 --settle 3s",
        (OURS, POOLED, NAIVE),
    ),
}

NAMES = ["in-memory", *END_TO_END, "client"]
