"""Builds every peer, measures, and prints the comparison.

The figures of each section that runs replace its old ones in benches/results.json, in the tables
of README.md and docs/benchmarks.md, and in the charts in docs/charts.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from tests.interop.driver.programs import ROOT

from . import charts, programs
from .figures import Grid
from .sections import SECTIONS
from .typed import CPUS

RESULTS = ROOT / "benches/results.json"
PAGES = [ROOT / "README.md", ROOT / "docs/benchmarks.md"]
PLACE = re.compile(r"(<!-- measured: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser("benches/compare", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="one round only; implies --dry-run")
    parser.add_argument("--dry-run", action="store_true", help="print, and change no file")
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--build-only", action="store_true", help="measure nothing")
    step.add_argument("--no-build", action="store_true", help="use what is built")
    step.add_argument("--render-only", action="store_true", help="use the stored figures")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section named {', '.join(sorted(unknown))}")
    return args


def machine() -> str:
    """What the figures are measured with."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {time.strftime('%Y-%m-%d')} on {len(CPUS)} cores of "
        f"{model[1] if model else platform.machine()}, with "
        f"Linux {platform.release().split('-')[0]}, "
        f"Rust {programs.output(['rustc', '--version']).split()[1]}, "
        f"Node {programs.output(['node', '--version']).strip().lstrip('v')} and "
        f"Python {platform.python_version()}."
    )


def measure(name: str, rounds: int) -> Grid:
    """Runs one section and prints its tables."""
    start = time.monotonic()
    grid: Grid = {}
    for _ in range(rounds):
        for row, column, value in SECTIONS[name].measure():
            grid.setdefault(row, {}).setdefault(column, []).append(float(f"{value:.4g}"))
    tables = SECTIONS[name].tables(grid).values()
    print(f"{name} ({time.monotonic() - start:.0f} s)", *tables, "", sep="\n\n", end="", flush=True)
    return grid


def save(results: Any) -> None:
    """Stores the figures, and rewrites every table and chart."""
    text = json.dumps(results, indent=1, ensure_ascii=False)
    RESULTS.write_text(
        re.sub(r"\[[^\[\]]*\]", lambda it: json.dumps(json.loads(it[0])), text) + "\n"
    )
    parts = {"machine": results["machine"]}
    for name, grid in results["sections"].items():
        parts |= SECTIONS[name].tables(grid)
    for page in PAGES:
        old = page.read_text()
        new = PLACE.sub(
            lambda it: f"{it[1]}\n{parts[it[2]]}\n\n{it[3]}" if it[2] in parts else it[0], old
        )
        page.write_text(new)
    charts.draw_all(ROOT / "docs/charts", results["sections"])


def main() -> int:
    """Returns the exit code. A section that fails does not stop the others."""
    args = arguments()
    results = json.loads(RESULTS.read_text())
    if args.render_only:
        save(results)
        return 0
    names, status = args.sections or list(SECTIONS), 0
    if not args.no_build:
        programs.build(program for name in names for program in SECTIONS[name].programs)
        for name in names:
            SECTIONS[name].prepare()
    for name in [] if args.build_only else names:
        try:
            results["sections"][name] = measure(name, 1 if args.quick else SECTIONS[name].rounds)
        except (LookupError, OSError, ValueError, subprocess.SubprocessError) as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            status = 1
            continue
        if not (args.quick or args.dry_run):
            save(results | {"machine": machine()})
    return status


try:
    sys.exit(main())
except (OSError, subprocess.SubprocessError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
