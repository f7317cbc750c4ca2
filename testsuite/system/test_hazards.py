"""The hazards of docs/internals/hazards.md that belong to no other topic, and that the page names real tests."""

import re
from collections import Counter

import pytest

from harness import ROOT
from processes import Process


@pytest.fixture
def hazards(build):
    return build("hazards.c")


def test_each_hazard_names_tests_that_exist():
    sources = [*(ROOT / "testsuite").glob("*/test_*.py"), *(ROOT / "testsuite/unit").rglob("*.c")]
    tests = {name for path in sources for name in re.findall(r"(?:def test_|START_TEST\()(\w+)", path.read_text())}
    rows = re.findall(r"^\| (?!Hazard).* \| (.*) \|$", (ROOT / "docs/internals/hazards.md").read_text(), re.MULTILINE)
    cited = [re.findall(r"`(\w+)[^`]*`", row) for row in rows]
    assert cited and all(cited)
    assert {name for names in cited for name in names} - tests == set()


def test_detach_fails_no_wait(tracer, hazards):
    target = Process(hazards, "brief_waits")
    assert target.read_line() == "ready"
    for _ in range(15):
        live = tracer.attach(target.pid, "-e", "trace=all")
        live.wait_for("leave", name="rt_sigtimedwait", times=3)
        live.detach()
    result = target.finish()
    assert (result.status, result.stdout) == (0, "")


def test_detach_after_the_programs_request_for_dispatch_has_failed(tracer, hazards):
    target = Process(hazards, "asks_for_dispatch_in_vain")
    assert target.read_line() == "ready"
    live = tracer.attach(target.pid, "-e", "trace=all")
    target.send("x")
    assert target.read_line() == "asked"
    live.detach()
    assert target.finish().status == 0


def test_busy_threads_starve_no_other(tracer, hazards):
    tracer.play(hazards, "rivals", select=["-c"]).assert_counts({"func:take_turn": 12 * 200})


def test_no_seccomp_filter_is_installed(tracer, hazards):
    tracer.play(hazards, "count_filters", select=["-e", "trace=getpgid"]).assert_counts({"sys:getpgid": 1000})


def test_signal_just_after_a_change_of_mask_leaves_the_new_mask(cli, hazards):
    cli.play(hazards, "masks_under_a_timer", select=["-c", "-e", "trace=all"])


@pytest.mark.parametrize("follow", [[], ["-f"]], ids=["alone", "followed"])
def test_child_has_the_handler_that_another_threads_trap_had_reset(cli, hazards, follow):
    cli.play(hazards, "forks_beside_a_blocked_thread", select=[*follow, "--probes=trap", "-c", "--func", "tick"])


@pytest.mark.parametrize("verb", ["catches", "ignores", "swaps"])
def test_no_thread_meets_the_action_that_anothers_probe_has_reset(tracer, hazards, verb):
    result = tracer.run("-o", "/dev/null", "--func", "tick", "-e", "trace=%file", hazards,
                        f"{verb}_beside_a_blocked_thread")
    assert (result.status, result.stdout) == (0, "")


@pytest.mark.parametrize("verb", ["blocks", "wakes"])
def test_handler_is_not_reset_just_as_its_signal_is_delivered(tracer, hazards, verb):
    result = tracer.run("-o", "/dev/null", "--func", "tick", "-e", "trace=%file", hazards,
                        f"catches_beside_a_thread_that_{verb}")
    assert (result.status, result.stdout) == (0, "")


def test_exec_keeps_ignoring_what_another_threads_trap_had_reset(cli, hazards):
    cli.play(hazards, "execs_beside_a_ticking_thread", "40", select=["--probes=trap", "-c", "--func", "tick"])


def test_handler_that_has_had_its_one_turn_is_not_repaired(tracer, hazards):
    tracer.play(hazards, "handler_runs_once_in_a_wait", select=["--func", "tick"])


def test_string_beside_unreadable_memory(tracer, hazards):
    trace = tracer.play(hazards, "last_bytes")
    for name, mark in ("func:initial", "?"), ("lib:access", ""):  # initial() reads only one byte
        assert [call.texts[0] for call in trace.calls(name)] == [f'"edge"{mark}', f'"ges"...<unreadable>{mark}'] * 5


def test_errno_is_the_threads_own_and_follows_only_a_failure(tracer, hazards):
    calls = tracer.play(hazards, "own_errno").calls("lib:access")
    assert Counter((call.args[0], call.leave.get("errno")) for call in calls) == {
        ("/no/such/file", "ENOENT"): 100, ("/dev/null/below", "ENOTDIR"): 100, ("/", None): 200}


@pytest.mark.parametrize("follow", [[], ["-f"]], ids=["alone", "followed"])
def test_vfork_is_one_call_that_returns_the_child(tracer, hazards, follow):
    trace = tracer.play(hazards, "vfork_returns_twice", select=follow)
    children = [call.ret for call in trace.calls("lend_stack")]
    assert len(set(children)) == 5
    assert [(call.parent.label, call.ret) for call in trace.calls("lib:vfork")] == [
        ("func:lend_stack", child) for child in children]


def test_start_has_no_return_address(tracer, build):
    trace = tracer.compare(["--func", "_start", "--func", "main"], build("layers.c"))
    assert trace.call("main").path == ["func:main"]
    assert "cannot probe _start in layers: it is jumped to, never called" in trace.messages
