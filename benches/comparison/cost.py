"""Prints what a call of each typed tool costs: instructions, and the server's CPU time."""

import argparse
import statistics

from . import programs, typed
from .programs import INLINE, POOLED, SERDE, SONIC

SERVERS = {"pooled": POOLED, "inline": INLINE, "serde": SERDE, "sonic": SONIC}


def main() -> None:
    """Does what the command line says."""
    parser = argparse.ArgumentParser("benches/cost", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=typed.TOOLS, default=[*typed.TOOLS])
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=[*SERVERS][:3])
    parser.add_argument(
        "--revisions", nargs="+", choices=typed.REVISIONS, default=typed.REVISIONS[:1]
    )
    parser.add_argument("--profile", action="store_true", help="also keep callgrind profiles")
    args = parser.parse_args()
    names = {short: SERVERS[short] for short in args.servers}
    both = (it[name] for it in (programs.SERVERS, programs.COUNTED) for name in names.values())
    programs.build([programs.LOAD, *both])
    for revision in args.revisions:
        for tool in args.tools:
            for short, name in names.items():
                count = typed.instructions(programs.COUNTED[name], tool, revision)
                times = [typed.cpu_time(programs.SERVERS[name], tool, revision) for _ in range(3)]
                line = f"{revision} {tool:<7}{short:<7}{count:>10,.0f} instructions"
                line += f"{statistics.median(times) / 1000:>8.2f} µs"
                if args.profile:
                    log = programs.TARGET / f"callgrind.{short}.{tool}.{revision}"
                    calls = 10 * typed.TOOLS[tool]
                    typed.session(programs.COUNTED[name], tool, revision, calls, log)
                    line += f"   {calls} calls: callgrind_annotate {log}"
                print(line, flush=True)


main()
