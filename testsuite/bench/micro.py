"""Loops that do nothing but call: the cost of a probe, and the size and speed of a recording."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import HERE, SUMMARY, TRACER, UFTRACE, Failure, Figure, Plan, Row, Sample
from measure import cost_ns, scaled, summary_counts, timed

MILLION = 1_000_000
RECORD = f"{TRACER} record -o run.trace"
CALLED = {"func": "func:step", "nested": "func:stride", "lib": "lib:rand_r", "text": "lib:strlen",
          "sys": "sys:getppid"}


def loop(kind: str, calls: int) -> str:
    if not os.path.exists("loop"):
        subprocess.run(["gcc", "-O2", "-g", "-o", "loop", HERE / "programs/loop.c"], check=True)
    return f"./loop {kind} {calls}"


def forget_recordings() -> None:
    """Or a recorder would be charged for removing the last one."""
    shutil.rmtree("peer.data", ignore_errors=True)
    Path("run.trace").unlink(missing_ok=True)


@dataclass
class Race:
    """The slower tool makes fewer calls, so that the benchmark ends."""

    title: str
    kind: str
    ours: str
    our_calls: int
    peer: str
    peer_calls: int
    selected: bool = True

    def our_cost(self, calls: int) -> Sample:
        forget_recordings()
        sample = cost_ns(self.ours, loop(self.kind, calls), calls)
        if self.ours.startswith(RECORD):
            timed(f"{TRACER} report --json -o summary.json run.trace")
        counted, expected = summary_counts()[CALLED[self.kind]], calls if self.selected else 0
        if counted != expected:
            raise Failure(f"the tracer counted {counted} calls of {expected}")
        return sample

    def __call__(self, plan: Plan) -> Iterator[Row]:
        calls = plan.size(self.peer_calls)
        ours, theirs = plan.medians(partial(self.our_cost, plan.size(self.our_calls)),
                                    partial(cost_ns, self.peer, loop(self.kind, calls), calls))
        yield Row(self.title, "ns", ours, Figure(self.peer.split()[0], theirs))


LTRACE, STRACE = "ltrace -c -o peer.txt", "strace -c -o peer.txt"
RACES = {
    "trap": Race("Library call, traps only, `-c`", "lib", f"{SUMMARY} --probes=trap", 20_000, LTRACE, 10_000),
    "lib-summary": Race("Library call, `-c`", "lib", SUMMARY, 10 * MILLION, LTRACE, 10_000),
    "func-summary": Race("Function, `-c`", "func", SUMMARY, 10 * MILLION, f"{UFTRACE} -P step", 10 * MILLION),
    "func-timed": Race("Function, `-c`, each call timed", "func", f"{SUMMARY} --histogram", 10 * MILLION,
                       f"{UFTRACE} -P step", 10 * MILLION),
    "sys-summary": Race("Syscall, `-c`", "sys", f"{SUMMARY} -e trace=all", MILLION, STRACE, 20_000),
    "sys-unselected": Race("Syscall that is not selected", "sys", f"{SUMMARY} -e trace=openat", 2 * MILLION,
                           f"{STRACE} -e trace=openat", 20_000, selected=False),
    "lib-record": Race("Library call, recorded", "lib", f"{RECORD} --no-args", 10 * MILLION, UFTRACE, 10 * MILLION),
    "func-record": Race("Function, recorded", "func", f"{RECORD} --no-args", 10 * MILLION,
                        f"{UFTRACE} -P step", 10 * MILLION),
    "text-record": Race("Library call, recorded with a string and a result", "text", RECORD, 5 * MILLION,
                        f"{UFTRACE} -A strlen@arg1/s -R strlen@retval", 5 * MILLION),
    "nested-record": Race("Two nested functions, recorded with their values", "nested", RECORD, 5 * MILLION,
                          f"{UFTRACE} -P stride -P step -a", 5 * MILLION),
}


def record_both(calls: int) -> list[Sample]:
    forget_recordings()
    return [timed(f"{tool} {loop('func', calls)}") for tool in (f"{RECORD} --no-args", f"{UFTRACE} -P step")]


def recording(plan: Plan) -> Iterator[Row]:
    calls = plan.size(10 * MILLION)
    ours, theirs = record_both(calls)
    ours.value = os.path.getsize("run.trace") / calls
    theirs.value = sum(map(os.path.getsize, Path("peer.data").iterdir())) / calls
    yield Row(f"Recording of {calls:,} calls, for each", "bytes", ours, Figure("uftrace", theirs))
    ours, theirs = plan.medians(partial(timed, f"{TRACER} report run.trace"),
                                partial(timed, "uftrace report --no-pager -d peer.data"))
    yield Row(f"`report` of {calls:,} calls", "s", ours, Figure("uftrace", theirs))


def tree(plan: Plan) -> Iterator[Row]:
    """Each call is one line."""

    def line_rate(command: str) -> Sample:
        sample = timed(command)
        return Sample(calls / sample.value / MILLION, sample.peak_mb)

    calls = plan.size(2 * MILLION)
    record_both(calls)
    live, replayed, theirs = plan.medians(partial(line_rate, f"{TRACER} -o - {loop('func', calls)}"),
                                          partial(line_rate, f"{TRACER} replay run.trace"),
                                          partial(line_rate, "uftrace replay --no-pager -d peer.data"))
    yield Row("Tree, live, with values", "M lines/s", live)
    yield Row("Tree, replayed", "M lines/s", replayed, Figure("uftrace", theirs), more_is_better=True)


def threads(plan: Plan) -> Iterator[Row]:
    """--histogram has every call timed."""

    def call_rate(count: int) -> Sample:
        sample = timed(f"{SUMMARY} --histogram ./busy_threads {count} {calls}")
        return Sample(calls / sample.value / MILLION, sample.peak_mb)

    calls = plan.size(16 * MILLION)
    subprocess.run(["gcc", "-O2", "-pthread", "-o", "busy_threads", HERE / "programs/busy_threads.c"], check=True)
    for count in 1, 4, 16:
        rate, = plan.medians(partial(call_rate, count))
        yield Row(f"Nested calls that the supervisor reads, busy threads: {count}", "M calls/s", rate)


def scaling(plan: Plan) -> Iterator[Row]:
    """One round is enough at this length. A ratio of 1 is linear scaling."""
    few, many = plan.size(10 * MILLION), plan.size(100 * MILLION)
    views: dict[str, list[Sample]] = {"report": [], "replay": []}
    for calls in few, many:
        forget_recordings()
        timed(f"{RECORD} --no-args {loop('func', calls)}")
        for view, samples in views.items():
            samples.append(scaled(timed(f"{TRACER} {view} run.trace"), 1e9 / calls))
    for view, (short, long) in views.items():
        yield Row(f"`{view}` of {many:,} calls, for each", "ns", long, Figure(f"itself, at {few:,}", short))
