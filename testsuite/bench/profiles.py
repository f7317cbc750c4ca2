"""The shares of -c and --sample beside perf's, --leaks beside heaptrack, and --python beside cProfile."""

import contextlib
import json
import os
import re
import subprocess
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import real
from measure import HERE, SUMMARY, TRACER, Failure, Figure, Plan, Row, Sample, timed

SAMPLE = f"{TRACER} --sample --json -o samples.json"
PERF = "perf record -q -N -e cpu-clock:u -F 4999 -o perf.data"
TOP = 5

# A function's module, and its address there.
Place = tuple[str, int]
Shares = dict[Place, float]


def words(count: int) -> str:
    if not os.path.exists("words"):
        subprocess.run(["g++", "-O2", "-g", "-o", "words", HERE / "programs/words.cc"], check=True)
    return f"./words {count}"


def without_perf() -> str:
    """The start of a command that may not open perf events."""
    if not os.path.exists("sampled"):
        subprocess.run(["gcc", "-pthread", "-o", "sampled", HERE / "../system/programs/sampled.c"], check=True)
    return "./sampled without-perf"


def output_of(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def read_events(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@cache
def function_ranges(path: str) -> list[range]:
    """Unwind entries give the functions of stripped code too, which perf lists by instruction."""
    frames = output_of("readelf", "--debug-dump=frames,no-follow-links", path)
    bodies = [range(int(start, 16), int(end, 16)) for start, end in re.findall(r"pc=(\w+)\.\.(\w+)", frames)]
    return sorted(bodies, key=attrgetter("start"))


def function_start(path: str, address: int) -> int:
    bodies = function_ranges(path)
    index = bisect_right(bodies, address, key=attrgetter("start"))
    return bodies[index - 1].start if index and address in bodies[index - 1] else address


def by_function(weights: Counter[Place]) -> Shares:
    """Shares in percent, from weights by the file of a module and an address in it."""
    sums: Counter[Place] = Counter()
    for (path, address), weight in weights.items():
        sums[path, function_start(path, address)] += weight
    if not sums.total():
        raise Failure("the load is too small to have a profile")
    return {place: 100 * weight / sums.total() for place, weight in sums.items()}


def file_address(path: str, offset: int) -> int:
    for start, address, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", output_of("readelf", "-lW", path)):
        if offset - int(start, 16) in range(int(size, 16)):
            return offset - int(start, 16) + int(address, 16)
    raise Failure(f"{path} has nothing at {offset:#x}")


def perf_weights(module: str = "", pid: int | None = None) -> Counter[Place]:
    """From the last run of PERF: the samples of one process or the only one, in the modules whose names start so."""
    script = output_of("perf", "script", "-F", "pid,ip,dso", "--show-mmap-events")
    start_of_line = rf"(?m)^ *{pid}\b" if pid else r"(?m)^ *\d+"
    biases = {path: int(start, 16) - file_address(path, int(offset, 16)) for start, offset, path in
              re.findall(start_of_line + r".*\[(\w+)\(\w+\) @ (\w+) .*: r-xp (/[^/].*)", script)}
    return Counter((path, int(address, 16) - biases[path])
                   for address, path in re.findall(start_of_line + r" +(\w+) \((/[^/].*)\)$", script)
                   if path in biases and Path(path).name.startswith(module))


def sample_distance(wrapper: str, load: str) -> Sample:
    """perf watches the same run, since two runs of a program differ by more than the tools do."""
    timed(f"{PERF} {wrapper} {TRACER} record --sample -o samples.data {load}")
    timed(f"{TRACER} replay --json -w1 -o samples.json samples.data")
    events = read_events("samples.json")
    modules = [event for event in events if event["event"] == "module"]
    paths = {module["module"]: module["path"] for module in modules}
    weights: Counter[Place] = Counter()
    for event in events:
        if event["event"] == "sample" and (path := paths.get(event["backtrace"][0]["module"], "")).startswith("/"):
            weights[path, event["backtrace"][0]["offset"]] += event["cpu_ns"]
    return distance(perf_weights(pid=modules[0]["pid"]), weights)


def summary_weights(path: str, options: str, load: str) -> Counter[Place]:
    """The CPU time that -c gives to each function of one module."""
    symbols = output_of("readelf", "-sW", path)
    addresses = {name: int(address, 16) for address, name in re.findall(r": (\w+) +\w+ FUNC .* \d+ ([^@\s]+)", symbols)}
    timed(f"{SUMMARY} --stripped --no-demangle {options} {load}")
    weights: Counter[Place] = Counter()
    for row in read_events("summary.json"):
        if row["event"] == "summary" and row["layer"] != "sys" and Path(path).name.startswith(row["module"] or "?"):
            name = row["name"]
            weights[path, int(name.rpartition("+")[2], 16) if "+" in name else addresses[name]] += row["cpu_ns"]
    return weights


def distance(perfs: Counter[Place], weights: Counter[Place]) -> Sample:
    """The largest difference among perf's top functions, in points."""
    theirs, ours = by_function(perfs), by_function(weights)
    top = sorted(theirs, key=theirs.__getitem__, reverse=True)[:TOP]
    return Sample(max(abs(theirs[place] - ours.get(place, 0)) for place in top), 0)


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    with contextlib.ExitStack() as rivals:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            rivals.enter_context(real.running(["sh", "-c", "while :; do :; done"]))
        yield


@dataclass
class Load:
    """A program with an input of any size. -c gets the small one, and the options that trace all of its module."""

    command: Callable[[int], str]
    full_size: int
    small_size: int
    module: str
    options: str = ""

    def distances(self, plan: Plan, cores: str) -> Iterator[Row]:
        def row(tool: str, sample: Sample) -> Row:
            return Row(f"{self.command.__name__}: {tool} from perf, {cores} cores", "points", sample)

        load = self.command(plan.size(self.small_size))
        timed(f"{PERF} {load}")
        perfs = perf_weights(self.module)
        if not perfs:
            raise Failure(f"perf has no samples in {self.module}")
        yield row("`-c`", distance(perfs, summary_weights(next(iter(perfs))[0], self.options, load)))
        yield row("`--sample`", sample_distance("", self.command(plan.size(self.full_size))))
        yield row("`--sample` with no perf events",
                  sample_distance(without_perf(), self.command(plan.size(2 * self.full_size))))

    def __call__(self, plan: Plan) -> Iterator[Row]:
        yield from self.distances(plan, "idle")
        with busy_cores():
            yield from self.distances(plan, "busy")
        name, load = self.command.__name__, self.command(plan.size(self.full_size))
        plain, ours, stopping = plan.medians(partial(timed, load), partial(timed, f"{SAMPLE} {load}"),
                                             partial(timed, f"{without_perf()} {SAMPLE} {load}"))
        yield Row(f"{name}: whole run, `--sample`", "s", ours, Figure("untraced", plain))
        yield Row(f"{name}: whole run, `--sample` with no perf events", "s", stopping, Figure("untraced", plain))


def leaks(plan: Plan) -> Iterator[Row]:
    blocks = f"/usr/bin/python3 -c 'kept = [bytes(1000) for _ in range({plan.size(200_000)})]'"
    for name, load in (("words", words(plan.size(1_000_000))), ("Python", blocks)):
        ours, theirs = plan.medians(partial(timed, f"{TRACER} --leaks -o leaks.txt {load}"),
                                    partial(timed, f"heaptrack -o peer {load}"))
        yield Row(f"{name}: whole run, `--leaks`", "s", ours, Figure("heaptrack", theirs))


def python(plan: Plan) -> Iterator[Row]:
    script = HERE / "programs/calls.py"
    for title, load in (("calls", f"calls {plan.size(10_000_000)}"), ("no calls", f"loop {plan.size(30_000_000)}")):
        ours, theirs, plain = plan.medians(
            partial(timed, f"{TRACER} --python --no-libcall -c -o calls.txt /usr/bin/python3 {script} {load}"),
            partial(timed, f"/usr/bin/python3 -m cProfile -o peer {script} {load}"),
            partial(timed, f"/usr/bin/python3 {script} {load}"))
        yield Row(f"A Python loop with {title}: whole run, `--python -c`", "s", ours, Figure("cProfile", theirs))
        yield Row(f"A Python loop with {title}: the same", "s", ours, Figure("untraced", plain))


RACES: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "shares-sqlite3": Load(real.sqlite3, 1_500_000, 200_000, "libsqlite3", "--func 'libsqlite3*:*' -e '*@libsqlite3*'"),
    "shares-lua": Load(real.lua, 700_000, 100_000, "lua"),
    "shares-words": Load(words, 2_500_000, 300_000, "words"),
    "leaks": leaks,
    "python": python,
}
