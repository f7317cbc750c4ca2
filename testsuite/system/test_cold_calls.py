"""Calls from places that have no probe for their return, and which end at the callee's own return instruction."""

import collections
import re

import pytest

from harness import Tracer
from processor import SYSCALLS_JUMP

tracer = Tracer()
LIBRARY_CALLS = ["--no-func", "--no-syscall"]
needs_cold_exits = pytest.mark.skipif(not SYSCALLS_JUMP, reason="only x86-64 has them")


@pytest.fixture(params=[[], ["-DLARGE"]], ids=["small", "large"])
def program(build, request):
    library = build("cold_calls_library.c", "-O2", "-shared", "-fPIC", name="libcold.so")
    return build("cold_calls.c", "-fno-builtin", library, *request.param)


def debug_log(*command):
    result = tracer.run("--debug", "-c", "-o", "trace.txt", *LIBRARY_CALLS, *command)
    assert result.status == 0, result
    return result.stderr


def count_waits(log):
    return len(re.findall(r"\] (stop:|asks for)", log))


def outcomes(trace, name):
    return collections.Counter((call.how, call.ret if call.how == "return" else None) for call in trace.calls(name))


def test_each_has_its_result(program):
    assert outcomes(tracer.play(program, "lengths", "more", select=LIBRARY_CALLS), "strlen") == {("return", 7): 400}


@needs_cold_exits
def test_more_places_need_no_more_probes(program):
    few, many = debug_log(program, "lengths"), debug_log(program, "lengths", "more")
    assert "strlen gets jumps at its returns" in few
    assert many.count("becomes a jump") - few.count("becomes a jump") < 30


@needs_cold_exits
def test_a_place_that_grows_hot_gets_a_jump_of_its_own(program):
    few, many = (debug_log(program, "hot_loop", count) for count in (10, 300000))
    assert many.count("becomes a jump") > few.count("becomes a jump")
    assert count_waits(many) - count_waits(few) < 600


def test_no_call_is_lost_as_a_place_grows_hot(program):
    summary = tracer.trace("-c", *LIBRARY_CALLS, program, "hot_loop", 100000)
    assert [event["calls"] for event in summary.events if event.get("name") == "strlen"] == [100400]


def test_errno_is_read(program):
    calls = tracer.play(program, "failures", select=LIBRARY_CALLS).calls("access")
    assert [call.leave["errno"] for call in calls] == ["ENOENT"] * 100


def test_one_may_be_made_under_another(program):
    trace = tracer.play(program, "callbacks", select=LIBRARY_CALLS)
    assert [call.how for call in trace.calls("lfind")] == ["return"] * 100
    assert [(len(call.path), call.ret) for call in trace.calls("strlen")[100:]] == [
        (len(trace.calls("lfind")[0].path) + 1, 7)] * 100


def test_a_longjmp_unwinds_one(program):
    calls = tracer.play(program, "abandoned", select=LIBRARY_CALLS).calls("lfind")
    assert [call.how for call in calls] == ["unwound", "return"] * 50


def test_an_abandoned_one_takes_no_later_calls_result(program):
    calls = tracer.play(program, "abandoned_among_hot", select=LIBRARY_CALLS).calls("access")
    assert collections.Counter(call.leave.get("errno") for call in calls) == {"ENOENT": 4100}


def test_one_that_switches_stacks_returns(program):
    calls = tracer.play(program, "coroutines", select=LIBRARY_CALLS).calls("run_coroutine")
    assert [call.how for call in calls] == ["return"] * 100


def test_a_fork_returns_in_the_child_too(program):
    trace = tracer.play(program, "forks", select=["-f", *LIBRARY_CALLS])
    results = [event["ret"]["value"] for event in trace.events
               if event["event"] == "leave" and event["name"] == "fork"]
    assert results.count(0) == 100 and len(results) == 200


def test_a_handler_may_interrupt_one(program):
    trace = tracer.play(program, "signals", select=LIBRARY_CALLS)
    assert outcomes(trace, "raise") == {("return", 0): 100}
    assert outcomes(trace, "strlen") == {("return", 7): 200}


def test_threads_may_come_later(program):
    assert outcomes(tracer.play(program, "threads", select=LIBRARY_CALLS), "strlen") == {("return", 7): 300}
