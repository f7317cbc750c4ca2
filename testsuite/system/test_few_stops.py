"""Bounds on the stops that everyday work takes. Each is the difference between two amounts of the same work.

Traps serve while a worker surveys a module, so two runs of one command differ by up to 100 stops. A bound must leave
room for that.
"""

import collections
import itertools
import re
from pathlib import Path

import pytest

from harness import Tracer
from processes import Process
from processor import SYSCALLS_JUMP

tracer = Tracer()
needs_dispatch = pytest.mark.skipif(not SYSCALLS_JUMP, reason="each syscall stops on this system")


@pytest.fixture
def everyday(build):
    return build("everyday.c")


def count_stops(options, *command):
    result = tracer.run("--stats", "-o", "trace.txt", *options, *command)
    assert result.status == 0, result
    return int(re.search(r"(\d+) stops", result.stderr)[1])


def stops_for_each(options, program, scenario, few, many):
    counts = [count_stops(options, program, scenario, count) for count in (few, many)]
    return (counts[1] - counts[0]) / (many - few)


@needs_dispatch
def test_a_forked_child_keeps_its_parents_jumps(everyday):
    assert stops_for_each(["-f", "-c"], everyday, "forks", 20, 220) <= 6.6


def test_each_childs_calls_are_its_own(everyday):
    trace = tracer.play(everyday, "forks", 30, select=["-f"])
    ticks = collections.Counter(event["pid"] for event in trace.events
                                if event["event"] == "enter" and event["name"] == "tick")
    assert sorted(ticks.values()) == [20] * 30 + [200]


@needs_dispatch
def test_a_program_that_runs_again_gets_its_jumps_at_once(everyday):
    assert stops_for_each(["-f", "-e", "trace=all"], everyday, "execs", 20, 60) <= 32


@needs_dispatch
def test_a_program_that_makes_no_call_needs_no_step(everyday):
    assert stops_for_each(["-f", "-c", "--no-syscall"], everyday, "execs", 20, 220) <= 8.6


@needs_dispatch
def test_a_thread_stops_only_for_its_birth(everyday):
    assert stops_for_each(["-c", "--no-syscall"], everyday, "threads", 100, 1100) <= 2.2


def test_threads_that_the_agent_makes_and_ends_are_shown_whole(everyday):
    trace = tracer.play(everyday, "threads", 100, select=["-f"])
    born = [call.ret for call in trace.calls("sys:clone", "sys:clone3") if call.ret > 0]
    assert [call.enter["tid"] for call in trace.calls("sys:exit")] == born
    assert [call.enter["tid"] for call in trace.calls("tick")[200:]] == [tid for tid in born for _ in range(2)]
    assert len(born) == 100


def test_syscalls_are_seen_after_a_clone_has_failed(everyday):
    trace = tracer.play(everyday, "failing_threads", 300)
    assert [call.leave["errno"] for call in trace.calls("sys:clone")] == ["EINVAL"] * 300
    assert trace.call("sys:getppid").how == "return"


def test_syscalls_are_seen_after_a_fork_has_failed(everyday):
    trace = tracer.play(everyday, "failing_forks", 300, select=["-f"])
    assert [call.leave["errno"] for call in trace.calls("sys:clone")] == ["EINVAL"] * 300
    assert trace.call("sys:getppid").how == "return"


@needs_dispatch
def test_an_exec_that_fails_takes_no_stop(everyday):
    assert stops_for_each(["-c"], everyday, "path_search", 1000, 11000) <= 0.02


def test_an_exec_that_the_agent_makes_returns(everyday):
    calls = tracer.play(everyday, "path_search", 300).calls("sys:execve")[1:]
    assert [(call.args[0], call.ret) for call in calls] == [("missing", -1)] * 300 + [("/bin/echo", 0)]


@needs_dispatch
def test_a_handler_takes_one_stop_to_enter_and_one_to_leave(everyday):
    assert stops_for_each(["-c", "--no-syscall"], everyday, "handlers", 100, 1100) <= 2.2


@pytest.mark.parametrize("probes", ["auto", "trap"])
def test_a_handler_runs_with_the_mask_of_its_latest_action(everyday, probes):
    trace = tracer.play(everyday, "changing_handlers", 70, select=["--no-syscall", f"--probes={probes}"])
    trace.assert_counts({"func:check_trap": 70})


@pytest.mark.parametrize("select", [["-f"], ["-f", "--no-syscall"]], ids=" ".join)
def test_a_signal_may_come_just_before_a_fork_or_a_return(everyday, select):
    trace = tracer.play(everyday, "interrupted_forks", 600, select=select)
    assert sum(event["event"] == "fork" for event in trace.events) == 600
    assert {call.how for call in trace.calls("check_trap")} == {"return"}


@pytest.mark.parametrize("count", [100, 101])
def test_a_mask_that_a_handler_has_changed_outlasts_the_traps(everyday, count):
    tracer.play(everyday, "handlers", count, select=["--no-syscall"]).assert_counts({"lib:sysconf": 1})


def test_a_mask_that_a_handler_has_changed_is_checked_against_the_filter(everyday):
    tracer.play(everyday, "confined_handler", select=["--no-syscall"]).assert_counts({"lib:sysconf": 1})


@needs_dispatch
def test_a_new_thread_and_its_maker_have_the_registers_of_the_instruction(everyday):
    tracer.play(everyday, "clone_registers", 100).assert_counts({"sys:clone": 100})


@needs_dispatch
def test_a_child_and_its_parent_have_the_registers_of_the_instruction(everyday):
    calls = tracer.play(everyday, "fork_registers", 100, select=["-f"]).calls("sys:fork")
    assert len([call for call in calls if call.ret > 0]) == 100


@needs_dispatch
def test_the_output_of_a_clone_is_read_before_the_thread_clears_it(everyday):
    result = tracer.run("--as=strace", "-f", "-e", "trace=%process", everyday, "threads", 500)
    made = re.findall(r"parent_tid=\[(\d+)\].* = (\d+)", result.stderr)
    assert len(made) == 500 and all(stored == returned for stored, returned in made[300:])


def test_setjmp_gets_its_jump_when_the_agent_comes_at_its_trap(everyday):
    assert stops_for_each(["-f", "--func", "tick"], everyday, "setjmp_after_child", 100, 5100) <= 0.05


def test_a_detach_during_the_exec_of_a_vforks_child_leaves_no_memory(everyday):
    target = Process(everyday, "slow_execs")
    for _ in range(10):
        assert target.read_line() == "ready"
        live = tracer.attach(target.pid)
        target.send("\n")
        live.wait_for("fork", times=4)
        live.detach()
        assert "memfd:tracer" not in Path(f"/proc/{target.pid}/maps").read_text()
        target.send("\n")
    assert target.finish().status == 0


def test_errno_is_found_in_a_program_whose_loader_has_run_on_jumps(build):
    loop = 'for i in 1 2 3 4; do "$0" own_errno; done'
    calls = tracer.trace("-f", "sh", "-c", loop, build("hazards.c")).calls("lib:access")
    assert collections.Counter(call.leave.get("errno") for call in calls) == {"ENOENT": 400, "ENOTDIR": 400, None: 800}


@needs_dispatch
def test_mappings_and_masks_take_no_stop(everyday):
    assert stops_for_each(["-c"], everyday, "mappings", 1000, 101000) <= 0.01


def test_a_short_trace_of_syscalls_reads_no_library():
    log = tracer.run("--debug", "-c", "-e", "trace=all", "-o", "trace.txt", "cat", "/dev/null").stderr
    assert "module cat is at" in log and "module libc" not in log and "becomes a jump" not in log


@needs_dispatch
@pytest.mark.parametrize("scenario", ["mappings", "missing_files"])
def test_a_loop_gets_its_jumps_though_its_library_was_unread(everyday, scenario):
    """--stats would have the library read, to name the sites."""
    result = tracer.run("--debug", "-c", "-e", "trace=all", "-o", "trace.txt", everyday, scenario, 50000)
    assert result.status == 0 and result.stderr.count("] stop: ") < 5000


@pytest.mark.parametrize("options", [
    ["--callers", "-e", "trace=close"], ["--callers", "--seccomp-bpf", "-e", "trace=close"],
    ["--as=ltrace", "-L", "-S", "-w", "3"], ["--stats", "-c", "-e", "trace=close"],
], ids=" ".join)
def test_a_trace_of_syscalls_that_shows_code_reads_the_libraries(options):
    result = tracer.run(*options, "cat", "/dev/null")
    nameless = r"\(unknown\)| = \d+\n\t+\?\? | \+0x[0-9a-f]{8}"
    assert "close" in result.stderr and not re.search(nameless, result.stderr), result


def test_cold_call_sites_share_their_stops(everyday):
    assert stops_for_each(["-c", "--no-syscall"], everyday, "cold_code", 0, 200) <= 0.3


def test_no_call_from_a_cold_site_is_lost(everyday):
    calls = tracer.play(everyday, "cold_code", 200, select=["--no-syscall"]).calls("tick")
    assert [(call.args, call.how) for call in calls[200:]] == [([0], "return"), ([1], "return")] * 100
    assert len({tuple(call.path) for call in calls[200:]}) == 1


@needs_dispatch
def test_a_descriptor_is_described_once(everyday):
    assert stops_for_each(["-y", "-e", "trace=write"], everyday, "descriptors", 1000, 3000) <= 3.1  # the vfork's child


def test_a_description_follows_its_descriptor(everyday):
    result = tracer.run("--as=strace", "-f", "-y", "-e", "trace=write", "-o", "trace.txt", everyday, "descriptors", 200)
    assert result.status == 0, result
    with open("trace.txt") as trace:
        names = re.findall(r"write\(9<.*/(\w+)>(\(deleted\))?", trace.read())
    assert [("".join(name), len(list(run))) for name, run in itertools.groupby(names)] == [
        (name, 200) for name in ("first", "second", "moved", "moved(deleted)", "first", "moved(deleted)")]


@pytest.mark.parametrize("attaches", [False, True], ids=["launched", "attached"])
def test_a_thread_with_its_own_descriptors_has_its_own_descriptions(everyday, attaches):
    options, command = ["--probes=jump", "-y", "-e", "trace=write"], [everyday, "own_descriptors", 20]
    if attaches:
        target = Process(*command)
        assert target.read_line() == "ready"
        live = tracer.attach(target.pid, *options)
        target.send("\n")
        assert target.finish().status == 0
        trace = live.end()
    else:
        trace = tracer.trace(*options, *command)
    names = re.findall(r"/(first|second)\b", str([call.enter for call in trace.calls("write")]))
    assert names == ["first"] * 20 + ["second"] * 20 + ["first"] * 20


def test_no_call_of_a_crowd_of_threads_is_lost(everyday):
    trace = tracer.play(everyday, "crowd", 400)
    assert sum(event["event"] == "leave" and event["name"] == "tick" for event in trace.events) == 4000
