"""Measures the tracer beside ltrace, strace and uftrace, and prints a Markdown table.

See docs/reference/benchmark.md.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator

import everyday
import micro
import profiles
import real
from measure import Failure, Plan, Row

BENCHMARKS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    **micro.RACES,
    **everyday.RACES,
    **real.LOADS,
    **profiles.RACES,
    "redis": real.redis,
    "start-up": real.start_up,
    "threads": micro.threads,
    "tree": micro.tree,
    "recording": micro.recording,
    "scaling": micro.scaling,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="take the median of this many runs (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiply each load's size by this, to try things out")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark named {name}; --help lists them")
    if arguments.rounds < 1 or arguments.scale <= 0:
        parser.error("--rounds and --scale must be above zero")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    os.environ["PATH"] = "/usr/bin:" + os.environ["PATH"]
    os.environ.pop("NODE_EXTRA_CA_CERTS", None)  # node would parse them all at its start
    status = 0
    print(Row.HEADER)
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                for row in BENCHMARKS[name](Plan(arguments.rounds, arguments.scale)):
                    print(row.markdown(), flush=True)
            except (Failure, OSError, subprocess.SubprocessError) as error:
                print(f"bench: {name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
