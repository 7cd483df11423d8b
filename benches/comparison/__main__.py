"""Builds every peer, measures, and prints the comparison.

A run of all rows is stored in benches/results.json, and rewrites the tables in README.md and
docs/benchmarks.md and the charts in docs/charts. A run of some rows only prints.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from tests.interop.driver.programs import ROOT

from . import charts, measure, rows, tables

RESULTS = ROOT / "benches/results.json"
FORMAT = {"format": "linewire-comparison", "version": 1}
PAGES = [ROOT / "README.md", ROOT / "docs/benchmarks.md"]
SLOT = re.compile(r"(<!-- measured: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def arguments() -> argparse.Namespace:
    """The command line."""
    parser = argparse.ArgumentParser("benches/compare", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows.NAMES))
    parser.add_argument("--servers", default="", help="only those named like A,B; only prints")
    parser.add_argument("--lines", type=Path, help="JSON Lines to time in memory too; only prints")
    parser.add_argument("--save", action="store_true", help="replace these rows' stored figures")
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--build-only", action="store_true", help="measure nothing")
    step.add_argument("--no-build", action="store_true", help="use what is built")
    step.add_argument("--render-only", action="store_true", help="use the stored figures")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(rows.NAMES):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if args.save and (args.servers or args.lines):
        parser.error("--save takes whole rows of the standard work")
    return args


def stored() -> Any:
    """The last saved run."""
    run = json.loads(RESULTS.read_text())
    if any(run.get(key) != value for key, value in FORMAT.items()):
        raise measure.Failed(f"{RESULTS} is not in a known format")
    return run


def render(run: Any) -> None:
    """Rewrites every table and chart."""
    parts = tables.of_run(run)
    for page in filter(Path.exists, PAGES):
        page.write_text(
            SLOT.sub(lambda it: f"{it[1]}\n{parts[it[2]]}\n\n{it[3]}", page.read_text())
        )
    (ROOT / "docs/charts").mkdir(exist_ok=True)
    for name, svg in charts.of_run(run).items():
        (ROOT / "docs/charts" / name).write_text(svg)


def measured(name: str, args: argparse.Namespace) -> Any:
    """Runs one row and prints it."""
    start = time.monotonic()
    if name == "in-memory":
        row = measure.in_memory([args.lines.resolve()] if args.lines else [])
    elif name == "client":
        row = measure.clients()
    else:
        row = measure.end_to_end(rows.END_TO_END[name], re.findall("[^,]+", args.servers))
    heading = f"{name} ({time.monotonic() - start:.0f} s)"
    print(heading, tables.of_row(name, row)[name], sep="\n\n", end="\n\n", flush=True)
    return row


def main() -> None:
    """Does what the command line says."""
    args = arguments()
    if args.render_only:
        return render(stored())
    names = args.rows or rows.NAMES
    if not args.no_build:
        measure.build(names)
    if args.build_only:
        return
    earlier = stored()["rows"] if args.rows and args.save else {}
    results = {name: measured(name, args) for name in names}
    print(tables.summary(results))
    if args.save or not (args.rows or args.servers or args.lines):
        run = {**FORMAT, "machine": measure.machine(), "rows": earlier | results}
        short = json.loads(json.dumps(run), parse_float=lambda it: float(f"{float(it):.5g}"))
        RESULTS.write_text(json.dumps(short, indent=1, ensure_ascii=False) + "\n")
        render(short)


try:
    main()
except (measure.Failed, OSError, subprocess.CalledProcessError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
