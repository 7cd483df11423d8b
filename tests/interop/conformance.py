"""Prints the table of docs/conformance.md: `linewire check` on a server of each SDK."""

import json
import subprocess
import sys
from typing import Any

from .driver.programs import Program, rust, sdks

LINEWIRE = rust("linewire")
SERVERS = [
    Program("linewire", [LINEWIRE, "serve"]),
    Program("rmcp", [rust("rmcp-server"), "stdio"]),
    *sdks("server"),
]
MARKS = {"pass": "✓", "skip": "", "fragile": "fragile", "breach": "**breach**"}


def check(*arguments: str) -> Any:
    """The JSON report of one run. Exit code 1 is a verdict, not a failure to run."""
    run = subprocess.run(
        [LINEWIRE, "check", "--json", *arguments], stdout=subprocess.PIPE, check=False
    )
    if run.returncode > 1:
        sys.exit(run.returncode)
    return json.loads(run.stdout)


def row(*cells: str) -> None:
    """Prints one row of a Markdown table."""
    print("| " + " | ".join(cells) + " |")


def main() -> None:
    """Checks one server at a time, so that none slows another."""
    tool = ["--tool", "sleep", "--arguments", '{"ms": 600}']
    reports = [check(*tool, "--", *server.command) for server in SERVERS]

    row("Check", "Expects", *(server.name for server in SERVERS))
    print("|---" * (2 + len(SERVERS)) + "|")
    for index, listed in enumerate(check("--list")["checks"]):
        required = " †" if listed["worst"] == "breach" else ""
        verdicts = (MARKS[report["checks"][index]["verdict"]] for report in reports)
        row(f"`{listed['name']}`{required}", listed["expects"], *verdicts)
    for verdict in ("pass", "fragile", "breach"):
        row(f"**Total: {verdict}**", "", *(str(report["totals"][verdict]) for report in reports))


if __name__ == "__main__":
    main()
