#!/usr/bin/env python3
"""Builds the programs of the released manual against today's crates, and runs them.

They are the Rust blocks of the README and docs/, and the examples that those pages link to. All
are read from the release's commit, so the clone needs its history.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

RELEASE = "942e07f"
ROOT = Path(__file__).resolve().parents[2]
CRATE = ROOT / "target/outside/manual"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target/outside/target")).resolve()

PAGES = ["README.md", "docs/client.md", "docs/core.md", "docs/engine.md", "docs/server.md"]
EXAMPLES = {
    "adder": "crates/linewire/examples/adder.rs",
    "echo": "crates/linewire-core/examples/echo.rs",
    "gateway": "crates/linewire/examples/gateway.rs",
    "search": "crates/linewire-mcp/examples/search.rs",
    "word-count": "examples/rmcp-http/src/main.rs",
}

MANIFEST = """
[package]
name = "released-manual"
edition = "2024"

[workspace]

[profile.dev]
debug = false

[dependencies]
bytes = "1"
cap-std = "4"
hyper = { version = "1", features = ["http1", "server"] }
hyper-util = { version = "0.1", features = ["service", "tokio"] }
linewire = { path = "../../../crates/linewire" }
linewire-core = { path = "../../../crates/linewire-core" }
linewire-fuzz = { path = "../../../crates/linewire-fuzz" }
linewire-mcp = { path = "../../../crates/linewire-mcp" }
linewire-tokio = { path = "../../../crates/linewire-tokio", features = ["rmcp-3"] }
rmcp = { version = "3", default-features = false, features = [
    "client", "macros", "server", "transport-streamable-http-server",
] }
schemars = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
tokio = { version = "1", features = ["macros", "net", "process", "rt-multi-thread", "time"] }
tokio-util = { version = "0.7", features = ["codec"] }
"""

# The manual shows only one line of an rmcp client, and only the body of a fuzz target.
RMCP_CLIENT = """
use rmcp::ServiceExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let command = tokio::process::Command::new("released-readme-1");
    LINE
    println!("{}", client.list_all_tools().await?[0].name);
    Ok(())
}
"""
FUZZ_MAIN = """
fn main() {
    (0..=255).for_each(|byte| run(&[&[byte; 12][..], b"one\\r\\ntwo\\n\\xff\\nthree"].concat()));
}
"""


def asking(method: str, params: object, server: str) -> str:
    """A shell command that sends one request to a server."""
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return f"echo '{json.dumps(request)}' | {server}"


# A shell command, in which {} is the program, and a text that it must print. Any other program is
# run with no arguments. Those hold their own assertions, or only define functions.
SESSIONS = {
    "adder": (asking("add", [2, 3], "{}"), '"result":5'),
    "client-1": ("{}", "echo"),
    "echo": (asking("echo", ["hi"], "{}"), '"result":["hi"]'),
    "engine-1": (asking("add", [2, 3], "{}"), '"result":5'),
    "engine-3": ("{}", "6.0"),
    "gateway": (asking("ping", {}, "{} released-adder"), '"result":"pong"'),
    "readme-1": ("linewire call greet name=Ada -- {}", "Hello, Ada!"),
    "rmcp-client": ("{}", "greet"),
    "search": ("linewire call search text=Hello -- {} src", "released-readme-1.rs"),
    "server-6": (asking("ping", {}, "{}"), '"result":{'),
    "word-count": ("linewire call count 'text=to be' --json -- {}", '"words"'),
}


def released(path: str) -> str:
    """A file as it was released."""
    return subprocess.check_output(["git", "show", f"{RELEASE}:{path}"], cwd=ROOT, text=True)


def whole(block: str) -> str:
    """A block as a program. One with no `main` is a function's body, as it is to rustdoc."""
    if "fn main(" in block:
        return block
    if block.splitlines()[-1].startswith("Ok::"):
        return f"fn main() -> Result<(), impl std::fmt::Debug> {{\n{block}}}\n"
    return f"fn main() {{\n{block}}}\n"


def sources() -> dict[str, str]:
    """Each program's source, by its name."""
    programs = {name: released(path) for name, path in EXAMPLES.items()}
    for page in PAGES:
        blocks = re.findall(r"^```rust.*?\n(.*?)^```", released(page), re.DOTALL | re.MULTILINE)
        for number, block in enumerate(blocks, 1):
            programs[f"{Path(page).stem.lower()}-{number}"] = whole(block)
    [line] = re.findall(r"^\+(let client.*)", released("docs/rmcp.md"), re.MULTILINE)
    programs["rmcp-client"] = RMCP_CLIENT.replace("LINE", line)
    programs["lines-codec"] = released("fuzz/oracles/src/lines_codec.rs") + FUZZ_MAIN
    return programs


def build(programs: dict[str, str]) -> None:
    """Builds them in a crate outside the workspace, with the versions that it has locked."""
    shutil.rmtree(CRATE, ignore_errors=True)
    (CRATE / "src/bin").mkdir(parents=True)
    (CRATE / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(ROOT / "Cargo.lock", CRATE)
    for name, source in programs.items():
        (CRATE / f"src/bin/released-{name}.rs").write_text(f"#![allow(unused)]\n{source}")
    command = ["cargo", "build", "--quiet", "--keep-going", "--target-dir", str(TARGET)]
    subprocess.run(command, cwd=CRATE, check=True)
    # One program starts the `adder` example by this path.
    (CRATE / "target/debug/examples").mkdir(parents=True)
    (CRATE / "target/debug/examples/adder").symlink_to(TARGET / "debug/released-adder")


def passes(name: str) -> bool:
    """Runs one program, and prints its verdict."""
    command, wanted = SESSIONS.get(name, ("{}", ""))
    command = f"released-{name}".join(command.rsplit("{}", 1))
    folders = [ROOT / "target/debug", TARGET / "debug", os.environ["PATH"]]
    run = subprocess.run(
        ["sh", "-c", command],
        cwd=CRATE,
        env=os.environ | {"PATH": os.pathsep.join(map(str, folders))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    if run.returncode == 0 and wanted in run.stdout:
        print(f"ok    {name}")
        return True
    print(f"FAIL  {name}: `{command}` must print {wanted!r} and exit with 0, not {run.returncode}")
    print(run.stdout, run.stderr, sep="")
    return False


def main() -> int:
    """Returns the exit code."""
    if not os.environ.get("LINEWIRE_PREBUILT"):
        command = "cargo build --quiet --locked --target-dir target -p linewire-cli"
        subprocess.run(command.split(), cwd=ROOT, check=True)
    programs = sources()
    build(programs)
    failures = [name for name in sorted(programs | SESSIONS) if not passes(name)]
    return int(bool(failures))


try:
    sys.exit(main())
except subprocess.SubprocessError as error:
    sys.exit(f"error: {error}")
