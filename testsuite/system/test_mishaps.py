"""Moments that are rare in real life, brought about on purpose."""

import itertools
import os
import re
import signal
from pathlib import Path

import pytest

from processes import Process, Result, children_of, tracer_of
from service import changed_code, code_of, mappings_of, wait_for_release

# With 1, every point is tried, which takes minutes.
CRASH_STRIDE = int(os.environ.get("TRACER_CRASH_STRIDE", 71))


@pytest.fixture
def ready(build):
    def start(scenario, *flags):
        target = Process(build("mishaps.c", *flags), scenario)
        assert target.read_line() == "ready"
        return target

    return start


@pytest.fixture
def meddling(build):
    """The environment that puts meddler.c into the tracer."""
    library = str(build("meddler.c", "-shared", "-fPIC"))
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return lambda **settings: {"LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer} | settings


def crashes_at(point, tracer, target, meddling):
    code = code_of(target.pid)
    live = tracer.start("-f", "-o", os.devnull, "-p", target.pid, env=meddling(MEDDLE_CRASH=str(point)))
    said = live.read_line(live.stderr)
    target.send("x")
    assert target.read_line() == "ok", point
    live.send_signal(signal.SIGINT)
    said += live.finish().stderr
    assert "SIGKILL" not in said, f"the crash handler allocates at {point}"
    assert not tracer_of(target.pid) and changed_code(target.pid, code) == [], point
    target.send("x")
    assert target.finish() == Result(0, "ok\n", ""), point
    return "died of SIGSEGV" in said


def test_supervisor_crashes_after_any_request(tracer, ready, meddling):
    for point in itertools.chain(range(1, 6), itertools.count(6, CRASH_STRIDE)):
        if not crashes_at(point, tracer, ready("chores"), meddling):
            break
    assert point > 500, "the supervisor did not crash as it was told"


@pytest.mark.parametrize("follow", [[], ["-f"]], ids=["alone", "followed"])
def test_two_processes_are_killed_as_they_fork(tracer, ready, meddling, follow):
    targets = [ready("orphan_maker", "-no-pie", level) for level in ("-O0", "-O2")]
    live = tracer.watch(*follow, "-p", targets[0].pid, "-p", targets[1].pid, env=meddling(MEDDLE_FORKS="2"))
    live.wait_for("attach", times=2)
    for target in targets:
        target.send("x")
    assert [target.finish() for target in targets] == [Result(-signal.SIGKILL, "orphan is well\n", "")] * 2
    live.end().assert_counts({"func:tick": 10 if follow else 0})


@pytest.mark.parametrize("chosen, ticks", [("parent", 10), ("child", 3), ("parent child", 13)])
def test_attach_while_a_vfork_child_shares_the_memory(tracer, ready, chosen, ticks):
    target = ready("slow_vfork_in_a_thread")
    pids = {"parent": target.pid, "child": children_of(target.pid).pop()}
    code = code_of(target.pid)
    live = tracer.watch(*(word for name in chosen.split() for word in ("-p", pids[name])))
    live.wait_for("attach")
    target.send("x")
    assert target.read_line() == "ok"
    trace = live.end() if chosen == "child" else live.detach()
    trace.assert_counts({"func:tick": ticks})
    assert changed_code(target.pid, code) == []
    assert target.finish().status == 0


def test_detach_as_a_vfork_child_makes_its_exec_leaves_no_memory(tracer, ready):
    def executable_mappings():
        return [mapping for mapping in mappings_of(target.pid) if "x" in mapping[2]]

    target = ready("slow_vfork_in_a_thread")
    before = executable_mappings()
    live = tracer.attach(target.pid, "--func", "tick", "--inject", "execve:delay_enter=1000s",
                         "-p", children_of(target.pid).pop(), "--trace", "execve")
    target.send("x")
    live.wait_for("enter", name="execve")
    live.detach()
    assert target.read_line() == "ok"
    wait_for_release(target.pid)
    assert executable_mappings() == before and "memfd:" not in Path(f"/proc/{target.pid}/maps").read_text()


def test_no_call_is_missed_while_another_thread_drops_the_code(tracer, build):
    trace = tracer.trace("-c", "--func", "tick", build("mishaps.c"), "code_dropped_by_another_thread")
    assert (trace.status, trace.counts()["func:tick"]) == (0, int(trace.stdout))


def test_child_whose_leader_is_a_zombie_ends_after_the_detach(tracer, build):
    live = tracer.watch("-f", "--func", "tick", "--trigger", "tick@finish", build("mishaps.c"),
                        "child_without_a_leader")
    live.wait_for("end")
    live.send("x")
    assert live.end().status == 0


@pytest.mark.parametrize("scenario, calls", [
    ("child_with_cleared_handlers", {"func:tick": 0}),
    ("child_with_shared_handlers", {"func:tick": 1}),
    ("fork_in_a_fault_handler", {"func:peek": 1}),
    ("fork_with_writable_code", {"func:tick": 6}),
])
def test_child_is_known_as_the_kernel_has_made_it(tracer, build, scenario, calls):
    trace = tracer.play(build("mishaps.c"), scenario, select=["-f", "--func", "tick", "--func", "peek"])
    trace.assert_counts(calls)


def test_no_call_is_lost_while_rings_are_cut_down(cli, build):
    result = cli.run("--probes=jump", "--func", "tick", "-o", "tree", build("mishaps.c"), "stops_beside_full_rings")
    assert (result.status, result.stderr) == (0, "")
    assert sorted(map(int, re.findall(r"tick\(n=(\d+)\)", Path("tree").read_text()))) == sorted(2 * [*range(100000)])
