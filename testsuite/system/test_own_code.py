"""Programs that protect, move, hook or copy their own code must run as they do untraced, and stay traced."""

import signal

import pytest

from narrow import NARROW
from processes import Process
from processor import X86
from service import wait_for_release

CALLS = 300
MOVES = ["move_by_mmap", "move_by_munmap", "move_by_mremap", "move_away_and_back", "move_to_private_file"]
HOOKS = [("hook", "unhook"), ("hook_through_proc", "unhook_through_proc")]
WORK = ["--func", "work"]


@pytest.fixture
def own_code(build):
    return build("own_code.c")


def play(tracer, program, *steps, select=()):
    return tracer.play(program, "steps", *steps, select=[*WORK, *select])


def attach_between(tracer, program, before, during, after):
    """Returns the trace of the steps in the middle."""
    target = Process(program, "steps", *before, "wait_for_a_line", *during, "wait_for_a_line", *after)
    assert target.read_line() == "ready"
    live = tracer.attach(target.pid, *WORK)
    target.send("\n")
    assert target.read_line() == "ready"
    trace = live.detach()
    wait_for_release(target.pid)
    target.send("\n")
    result = target.finish()
    assert (result.status, result.stdout) == (0, "")
    return trace


@pytest.mark.parametrize("step", ["make_read_only", "make_inaccessible", "fail_to_protect", *MOVES])
def test_calls_are_counted_across_a_change_of_mapping(tracer, own_code, step):
    trace = play(tracer, own_code, "call", step, "call", step, "call")
    assert [call.how for call in trace.calls("work")] == ["return"] * 3 * CALLS
    assert "not traced" not in trace.messages


def test_size_that_ends_before_the_code_still_covers_its_page(tracer, build):
    trace = tracer.compare(["--func", "tick"], build("first_page.c", "-Wl,-z,noseparate-code"))
    trace.assert_counts({"func:tick": 200})


@pytest.mark.machine("x86_64")
def test_32_bit_code_is_moved_and_hooked(cli, build):
    trace = play(cli, build("own_code.c", *NARROW), "call", "move_by_mmap", "hook", "call_hooked", "unhook", "call")
    trace.assert_counts({"func:work": 2 * CALLS})


@pytest.mark.parametrize("move", MOVES)
def test_code_that_moved_before_the_attach(tracer, own_code, move):
    attach_between(tracer, own_code, [move], ["call"], ["call"]).assert_counts({"func:work": CALLS})


@pytest.mark.parametrize("move", MOVES)
def test_code_that_moves_while_attached(tracer, own_code, move):
    attach_between(tracer, own_code, [], ["call", move, "call"], ["call"]).assert_counts({"func:work": 2 * CALLS})


@pytest.mark.parametrize("step", ["make_writable", "move_and_leave_writable", "move_to_shared_file",
                                  "move_to_shared_segment"])
def test_code_that_cannot_hold_probes_runs_and_is_named(tracer, own_code, step):
    trace = attach_between(tracer, own_code, [], ["call", step, "call"], ["call"])
    assert "writable or shared" in trace.messages
    assert CALLS <= len(trace.calls("work")) <= 2 * CALLS


def test_call_whose_return_loses_its_probe_is_untimed(tracer, own_code):
    trace = play(tracer, own_code, "return_into_writable_code", select=["--func", "expose*_caller"])
    inner, outer = trace.call("expose_caller"), trace.call("exposed_caller")
    assert (inner.how, inner.leave.get("untimed")) == ("return", True)
    assert (outer.how, outer.leave.get("untimed")) == ("return", None)


def test_code_that_is_writable_at_the_attach_is_probed_when_it_no_longer_is(tracer, own_code):
    trace = attach_between(tracer, own_code, ["make_writable"], ["make_code", "call"], ["call"])
    trace.assert_counts({"func:work": CALLS})


@pytest.mark.parametrize("hook, unhook", HOOKS)
def test_hook_is_put_in_and_taken_out(tracer, own_code, hook, unhook):
    trace = play(tracer, own_code, *["call", hook, "call_hooked", unhook] * 3, "call")
    trace.assert_counts({"func:work": 4 * CALLS})


@pytest.mark.parametrize("hook, unhook", HOOKS)
def test_hook_is_taken_out_after_the_detach(tracer, own_code, hook, unhook):
    attach_between(tracer, own_code, [], ["call", hook, "call_hooked"], ["call_hooked", unhook, "call"])


@pytest.mark.parametrize("hook, unhook", HOOKS)
def test_hook_is_taken_out_before_the_detach(tracer, own_code, hook, unhook):
    attach_between(tracer, own_code, [], ["call", hook, unhook], ["call"])


def test_hook_from_before_the_attach_is_left_alone_and_named(tracer, own_code):
    trace = attach_between(tracer, own_code, ["hook"], ["call_hooked", "unhook", "call"], ["call"])
    trace.assert_counts({"func:work": CALLS})
    assert "written over" in trace.messages


@pytest.mark.parametrize("select", [[], ["-f"]], ids=["alone", "followed"])
def test_child_takes_out_its_parents_hook(tracer, own_code, select):
    trace = play(tracer, own_code, "call", "hook", "go_on_in_a_child", "call_hooked", "unhook", "call", select=select)
    trace.assert_counts({"func:work": (2 if select else 1) * CALLS})


def test_copy_of_a_function_runs_elsewhere(tracer, own_code):
    trace = tracer.trace(*WORK, own_code, "steps", "call", "call_a_copy", "call")
    if trace.status:
        # A copied branch reaches only 128 MiB on AArch64, so it may land in other memory.
        assert not X86 and "may have copied a probe" in trace.stderr.splitlines()[-1]
    else:
        trace.assert_counts({"func:work": 2 * CALLS})
        assert "runs copies of code" in trace.messages


@pytest.mark.parametrize("claim", [
    "by_mmap", "if_free", "by_mremap", "by_shmat", "by_shmat_if_free", "by_munmap", "by_mprotect", "by_madvise"])
def test_program_claims_the_tracers_addresses(tracer, own_code, claim):
    trace = tracer.trace(*WORK, own_code, "steps", "call", "remap_data", f"claim_{claim}", "call")
    assert (trace.status, trace.stdout) == (0, "")
    assert "covers addresses that the tracer's memory has taken" in trace.messages
    trace.assert_counts({"func:work": CALLS})


@pytest.mark.parametrize("ending, status", [("abort", -signal.SIGABRT), ("fault", -signal.SIGSEGV), ("exit", 3)])
def test_failed_check_of_its_own_code_is_explained_last(tracer, own_code, ending, status):
    steps = [own_code, "steps", f"{ending}_if_probed"]
    result = tracer.run("-c", *WORK, *steps)
    assert result.status == status
    assert "it may check its own code; --exclude-func" in result.stderr.splitlines()[-1]
    assert tracer.run("-e", "trace=all", "--probes=trap", *steps).status == 0


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie", "-fno-pie"]], ids=["pie", "fixed"])
def test_failed_check_is_explained_without_symbols(tracer, build, flags):
    program = build("file_check.c", "-s", *flags)
    result = tracer.run("-c", program)
    assert result.status == 3
    assert "it may check its own code; --exclude-func" in result.stderr.splitlines()[-1]
    assert tracer.run("-e", "trace=all", "--probes=trap", program).status == 0


def test_ordinary_failure_is_not_blamed_on_the_probes(tracer):
    result = tracer.run("-c", "false")
    assert result.status == 1 and "its own code" not in result.stderr


def test_crash_that_a_probe_has_caused_is_explained_last(tracer, own_code):
    steps = [own_code, "steps", "save", "crash_if_changed"]
    result = tracer.run("-c", *WORK, *steps)
    assert result.status == -signal.SIGSEGV
    assert "may have copied a probe" in result.stderr.splitlines()[-1]
    assert "'-e trace=all --probes=trap'" in result.stderr.splitlines()[-1]
    assert tracer.run("-e", "trace=all", "--probes=trap", *steps).status == 0
