"""The programs that are measured, and how each is built."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tests.interop.driver.programs import ROOT, rust, sdks

TARGET = ROOT / "target"
SIMDJSON = TARGET / "simdjson"
SIMDJSON_CONTENDER = TARGET / "simdjson-contender.so"
PATIENCE = 180
"""Seconds after which a measurement counts as hung."""


@dataclass(frozen=True)
class Build:
    """A choice of packages and features. Each peer has its own, so that none changes another."""

    arguments: str
    folder: str = "."
    rustflags: str = ""

    def binary(self, name: str) -> str:
        """The path of a binary that this build makes."""
        return rust(name, f"{self.folder}/release")

    def run(self, verb: str, *more: str) -> str:
        """Builds, and returns what cargo prints on stdout."""
        command = ["cargo", verb, "--quiet", "--locked", "--profile", "release", *more]
        command += ["--target-dir", str(TARGET / self.folder), *self.arguments.split()]
        return output(command, {"RUSTFLAGS": self.rustflags})


@dataclass(frozen=True)
class Program:
    """A command, and the build that makes it if it is written in Rust."""

    command: list[str]
    build: Build | None = None


def output(
    command: list[str], environment: dict[str, str] | None = None, timeout: int | None = None
) -> str:
    """What a command prints. It must succeed."""
    variables = os.environ | (environment or {})
    return subprocess.check_output(command, cwd=ROOT, env=variables, text=True, timeout=timeout)


def build(programs: Iterable[Program]) -> None:
    """Runs each build that the programs need, once."""
    binaries: dict[Build, set[str]] = {}
    for program in programs:
        if program.build:
            binaries.setdefault(program.build, set()).add(Path(program.command[0]).name)
    for it, names in binaries.items():
        it.run("build", *(f"--bin={name}" for name in names))


def build_simdjson() -> None:
    """Installs C++ simdjson from conda-forge, and compiles its contender for this CPU."""
    if not (SIMDJSON / "include/simdjson.h").exists():
        create = "micromamba create -q -y --override-channels -c conda-forge simdjson=4.6 -p"
        output([*create.split(), str(SIMDJSON)])
    source = ROOT / "benches/peers/src/bin/in-memory-native/simdjson.cpp"
    library = SIMDJSON_CONTENDER
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        compiler = "g++ -std=c++20 -O3 -DNDEBUG -march=native -shared -fPIC"
        paths = [f"-I{SIMDJSON}/include", f"-L{SIMDJSON}/lib", f"-Wl,-rpath,{SIMDJSON}/lib"]
        output([*compiler.split(), str(source), "-o", str(library), *paths, "-lsimdjson"])


def made_by(by: Build, name: str, *arguments: str) -> Program:
    """A binary with its arguments."""
    return Program([by.binary(name), *arguments], by)


NATIVE = "-Ctarget-cpu=native"
SONIC_LOOP = "-p linewire-typed --no-default-features --features sonic"
PEERS = "-p linewire-peers --no-default-features --features"

# Choosing the same packages for each of our programs has them share one build of the libraries.
OURS = Build(" ".join(f"-p linewire-{it}" for it in ("cli", "latency", "peers", "tests", "typed")))
RMCP_PEERS = Build(f"{PEERS} rmcp")
IN_MEMORY = Build("-p linewire-benches --bench in-memory")

LOAD = made_by(OURS, "typed-load")
LINEWIRE = made_by(OURS, "linewire")
LATENCY = made_by(OURS, "latency")
GATEWAY = made_by(OURS, "gateway")
IN_MEMORY_NATIVE = made_by(Build(f"{PEERS} native", "native", NATIVE), "in-memory-native")

POOLED, INLINE = "linewire `tool`", "linewire `tool_on_loop`"
SERDE, SONIC, NAIVE = "tuned serde_json", "tuned sonic-rs", "naive serde"
RMCP, RMCP_STDIO, RMCP_ON_OURS = "rmcp", "rmcp on `stdio()`", "rmcp on linewire"
FLY, CAT = "flymcprust", "`cat`"
SDKS = ("TypeScript SDK 1", "TypeScript SDK 2", "Python SDK 1", "Python SDK 2")

SERVERS = {
    CAT: Program(["cat"]),
    POOLED: made_by(OURS, "typed-pooled"),
    INLINE: made_by(OURS, "typed-inline"),
    SERDE: made_by(OURS, "typed-tuned"),
    SONIC: made_by(Build(SONIC_LOOP, "native", NATIVE), "typed-sonic"),
    NAIVE: made_by(OURS, "typed-naive"),
    FLY: made_by(Build(f"{PEERS} flymcprust"), "typed-flymcprust"),
    RMCP: made_by(RMCP_PEERS, "typed-rmcp", "pipes"),
    RMCP_STDIO: made_by(RMCP_PEERS, "typed-rmcp", "stdio"),
    RMCP_ON_OURS: made_by(RMCP_PEERS, "typed-rmcp", "linewire"),
    **{name: Program(it.command) for name, it in zip(SDKS, sdks("server"), strict=True)},
}

# Valgrind cannot run AVX-512, so instructions are counted on a build that stops at AVX2.
AVX2 = "-Ctarget-cpu=x86-64-v3 -Ctarget-feature=+pclmulqdq"
COUNTED = {name: SERVERS[name] for name in (POOLED, INLINE, SERDE)} | {
    SONIC: made_by(Build(SONIC_LOOP, "avx2", AVX2), "typed-sonic")
}

OUR_CLIENT, RMCP_CLIENT = "linewire's client", "rmcp's client"
CLIENTS = {
    OUR_CLIENT: made_by(OURS, "linewire-client"),
    RMCP_CLIENT: made_by(RMCP_PEERS, "rmcp-client"),
}
