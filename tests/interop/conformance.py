"""Prints the table of docs/conformance.md: `linewire check` on a server of each SDK.

With `--runs N`, each server is checked N times, and any verdict that changes is a failure. After
`--`, the arguments of `linewire check` name one other server in place of these.
"""

import argparse
import json
import subprocess
import sys
from typing import Any

from .driver.programs import LINEWIRE, rust, sdks

SLEEP = ["--tool", "sleep", "--arguments", '{"ms": 1000}', "--"]
SERVERS = {
    "linewire": [*SLEEP, LINEWIRE, "serve"],
    "rmcp": [*SLEEP, rust("rmcp-server"), "stdio"],
    **{server.name: [*SLEEP, *server.command] for server in sdks("server")},
}
MARKS = {"pass": "✓", "skip": "", "fragile": "fragile", "breach": "**breach**"}


def check(*arguments: str) -> Any:
    """The JSON report of one run. Exit code 1 is a verdict, not a failure to run."""
    run = subprocess.run(
        [LINEWIRE, "check", "--json", *arguments], stdout=subprocess.PIPE, check=False
    )
    if run.returncode not in (0, 1):
        sys.exit(run.returncode)
    return json.loads(run.stdout)


def steady_report(name: str, arguments: list[str], runs: int) -> Any:
    """The first of several reports, which must all have the same verdicts."""
    first = check(*arguments)
    for run in range(2, runs + 1):
        for earlier, later in zip(first["checks"], check(*arguments)["checks"], strict=True):
            if earlier["verdict"] != later["verdict"]:
                sys.exit(f"{name}: run {run} differs from the first:\n{earlier}\n{later}")
    return first


def row(*cells: str) -> None:
    """Prints one row of a Markdown table."""
    print("| " + " | ".join(cells) + " |")


def main() -> None:
    """Checks one server at a time, so that none slows another."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("other", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    servers = {"server": options.other[1:]} if options.other else SERVERS
    reports = [steady_report(name, words, options.runs) for name, words in servers.items()]

    row("Check", "Expects", *servers)
    print("|---" * (2 + len(servers)) + "|")
    listing = {listed["name"]: listed for listed in check("--list")["checks"]}
    for results in zip(*(report["checks"] for report in reports), strict=True):
        listed = listing[results[0]["name"]]
        required = " †" if listed["worst"] == "breach" else ""
        verdicts = (MARKS[result["verdict"]] for result in results)
        row(f"`{listed['name']}`{required}", listed["expects"], *verdicts)
    for verdict in ("pass", "fragile", "breach"):
        row(f"**Total: {verdict}**", "", *(str(report["totals"][verdict]) for report in reports))


if __name__ == "__main__":
    main()
