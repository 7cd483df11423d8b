"""Records the shape `real`: sessions like a coding assistant's, on this project's own source.

Most lines are short, and a few long ones hold most of the bytes.
"""

import random
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.interop.driver import witness
from tests.interop.driver.client import Client, call, connect
from tests.interop.driver.programs import ROOT, rust, sdks
from tests.interop.driver.scenarios import AWKWARD, FOREVER_MS, NOTE, UPDATED, notices

DATA = ROOT / "benches/data"
PROJECT = ROOT / "crates"
SOURCES = sorted(path.relative_to(PROJECT) for path in PROJECT.glob("*/src/**/*.rs"))
WORDS = ["the", "queue", "is", "full", "retry", "in", "a", "while", "Kraków", "完了", "42", "ok"]
PROSE = "一行に一つのメッセージを書き、改行で区切ります。", "每一行都是一条完整的消息。", "\n"


def source(chance: random.Random, length: int) -> str:
    """That many characters of source files."""
    text = ""
    while len(text) < length:
        text += (PROJECT / chance.choice(SOURCES)).read_text()
    return text[:length]


def with_serve(client: Client, chance: random.Random) -> None:
    """Small calls of every kind, and a few long texts."""

    def remark() -> str:
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 8)))

    for kind in ("tools", "resources", "prompts"):
        client.ask(kind)
    client.ask("watch", {"uri": NOTE})
    long = [source(chance, length) for length in (1000, 4000, 30_000)]
    texts = [AWKWARD, "".join(chance.choices(PROSE, k=40)), *long, *(remark() for _ in range(8))]
    for text in chance.sample(texts, len(texts)):
        client.text("echo", text=text)
    client.ask("calls", [call("echo", text=remark()) for _ in range(12)])
    client.ask("progress", call("sleep", ms=400))
    client.ask("cancel", call("sleep", ms=FOREVER_MS))
    client.ask("get", call("greet", name="Ada"))
    client.text("note", text=remark())
    notices(client, UPDATED)
    client.ask("read", {"uri": NOTE})
    client.attempt("call", call("absent"))
    client.attempt("call", call("sleep", ms="long"))


def with_search(client: Client, chance: random.Random) -> None:
    """Structured search results, and whole files."""
    client.ask("tools")
    client.ask("read", {"uri": "search:///"})
    client.ask("call", call("search", text="unsafe {", under="linewire/src"))
    client.ask("call", call("search", text='\\"', under="linewire-core/src"))
    client.ask("call", call("search", text="no such text"))
    client.text("read", path=str(chance.choice(SOURCES)))
    client.ask("read", {"uri": f"search:///{chance.choice(SOURCES)}"})
    client.attempt("call", call("read", path="absent.rs"))


SERVERS: dict[str, tuple[list[str], Callable[[Client, random.Random], None]]] = {
    "serve": ([rust("linewire"), "serve"], with_serve),
    "search": ([rust("examples/search"), str(PROJECT)], with_search),
}


def main() -> None:
    """Records every client with both servers, and describes the result."""
    chance = random.Random(1)
    DATA.mkdir(exist_ok=True)
    for program in sdks("client"):
        for name, (server, session) in SERVERS.items():
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                command = witness.copying(server, folder)
                with connect(program, program.revisions[-1], command, folder / "stderr") as client:
                    session(client, chance)
                for side in ("client", "server"):
                    copy = witness.largest(folder, f"*.{side}")
                    shutil.copy(copy, DATA / f"{program.name}--{name}.{side}.jsonl")

    recorded = b"".join(path.read_bytes() for path in DATA.glob("*.jsonl"))
    lengths = sorted(map(len, recorded.splitlines()))
    longest = sum(lengths[-len(lengths) // 20 :]) / len(recorded)
    escapes = recorded.count(b"\\") / len(recorded)
    print(
        f"{len(lengths)} lines, {len(recorded)} bytes, median {statistics.median(lengths):.0f}; "
        f"the longest 5% hold {longest:.0%} of the bytes; {escapes:.1%} are backslashes"
    )


if __name__ == "__main__":
    main()
