#!/usr/bin/env python3
"""Fails if the modules of a crate import each other in a circle, and names each import in it.

An import counts as one of the file that defines the item, whichever `pub use` it went through.
Within each folder, the files and subfolders must then depend one way. Tests do not count.

Usage: .ci/modules.py [SRC-FOLDER]..., by default that of every crate.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

Name = tuple[str, ...]
"""A path such as `a::b::C`, from the crate's root once it is resolved."""

ROOT = Path(__file__).resolve().parents[1]
NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
TEST_ITEM = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\][^;{]*[;{]")
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([^;<]+);")


def code_of(file: Path) -> str:
    """A file without its comments, literals and tests."""
    code = NOT_CODE.sub(" ", file.read_text())
    while item := TEST_ITEM.search(code):
        end, depth = item.end(), int(item[0].endswith("{"))
        while depth:
            depth += {"{": 1, "}": -1}.get(code[end], 0)
            end += 1
        code = code[: item.start()] + code[end:]
    return code


def leaves(tree: str) -> Iterator[tuple[str, Name]]:
    """Each name that a `use` brings in, with its path: `a::{b, c as d}` has b and d."""
    prefixes: list[Name] = [()]
    path: Name = ()
    for word, alias in re.findall(r"(\w+|[*{},])(?:\s+as\s+(\w+))?", tree):
        if word == "{":
            prefixes.append(path)
        elif word in ",}":
            if len(path) > len(prefixes[-1]):
                yield path[-1], path
            if word == "}":
                prefixes.pop()
            path = prefixes[-1]
        elif word == "self" and path:
            yield alias or path[-1], path
        elif alias:
            yield alias, (*path, word)
            path = prefixes[-1]
        else:
            path = (*path, word)
    if len(path) > len(prefixes[-1]):
        yield path[-1], path


class Crate:
    """The modules that are files."""

    def __init__(self, source: Path) -> None:
        self.code: dict[Name, str] = {}
        self.names: dict[Name, dict[str, Name]] = {}
        for root in ("lib.rs", "main.rs"):
            if (source / root).exists():
                self.load((), source / root, source)
                return
        sys.exit(f"error: {source} has no lib.rs or main.rs")

    def load(self, module: Name, file: Path, folder: Path) -> None:
        """Reads a module, and those that it declares."""
        code = self.code[module] = code_of(file)
        self.names[module] = dict(leaf for _, tree in USE.findall(code) for leaf in leaves(tree))
        for child in re.findall(r"\bmod (\w+);", code):
            for place in (folder / f"{child}.rs", folder / child / "mod.rs"):
                if place.exists():
                    self.load((*module, child), place, folder / child)

    def home(self, module: Name, path: Name, hops: int = 20) -> Name | None:
        """The module that defines what `path` names in `module`, unless another crate does."""
        for index, word in enumerate(path):
            if word in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[word]
            elif (*module, word) in self.code:
                module = (*module, word)
            elif (origin := self.names[module].get(word)) and origin[0] != word and hops:
                return self.home(module, origin + path[index + 1 :], hops - 1)
            else:
                return module if index else None
        return module

    def imports(self, module: Name) -> Iterator[Name]:
        """The paths that a module uses. One that it only passes on with `pub use` is not."""
        body = USE.sub("", self.code[module])
        for is_public, tree in USE.findall(self.code[module]):
            for name, path in leaves(tree):
                if not is_public or re.search(rf"\b{re.escape(name)}\b(?!;)", body):
                    yield path
        for text in re.findall(r"(?<![\w:])\w+(?:::\w+)+", body):
            yield tuple(text.split("::"))

    def circles(self) -> Iterator[list[str]]:
        """Each circle, as a line for each of its imports."""
        graph: dict[Name, dict[Name, str]] = defaultdict(dict)
        for module in self.code:
            for path in self.imports(module):
                home = self.home(module, path)
                if home is not None and home != module:
                    depth = 1
                    while module[:depth] == home[:depth]:
                        depth += 1
                    reason = f"{show(module)} uses {path[-1]} from {show(home)}"
                    graph[module[:depth]].setdefault(home[:depth], reason)
        while True:
            try:
                TopologicalSorter(graph).prepare()
                return
            except CycleError as error:
                steps = list(pairwise(reversed(error.args[1])))
                yield [graph[user][used] for user, used in steps]
                del graph[steps[-1][0]][steps[-1][1]]


def show(module: Name) -> str:
    """A module's name."""
    return "::".join(module) or "the root"


def main() -> int:
    """Returns the exit code."""
    status = 0
    for source in list(map(Path, sys.argv[1:])) or sorted(ROOT.glob("crates/*/src")):
        for circle in Crate(source).circles():
            print(f"a circle in {source.resolve().parent.name}:", *circle, sep="\n    ")
            status = 1
    return status


sys.exit(main())
