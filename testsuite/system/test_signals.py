"""Signals reach the program as they do untraced, and its system calls sleep, fail and restart as usual."""

import signal

import pytest

ROUNDS = 5


@pytest.mark.parametrize("scenario, signals", [("queued", 300), ("timer", 200)])
def test_signals_arrive_anywhere_and_no_call_is_lost(tracer, build, scenario, signals):
    trace = tracer.trace(build("signals.c"), scenario)
    assert trace.status == 0, trace.stdout
    assert trace.endings("tick") == ["return"] * int(trace.stdout)
    assert trace.endings("on_signal") == ["return"] * signals
    assert len(trace.of_kind("signal")) == signals


@pytest.mark.parametrize("scenario", ["own_breakpoints", "breakpoint_at_entry"])
def test_program_gets_its_own_sigtrap(tracer, build, scenario):
    trace = tracer.play(build("signals.c"), scenario)
    assert [event["signal"] for event in trace.of_kind("signal")] == ["SIGTRAP"] * 10
    trace.assert_counts({"func:on_signal": 10})


@pytest.mark.machine("x86_64")
@pytest.mark.parametrize("scenario, signals", [("signal_at_popf", 2), ("own_steps", 3)])
def test_handler_returns_to_the_programs_own_trap_flag(tracer, build, scenario, signals):
    assert len(tracer.play(build("signals.c"), scenario).of_kind("signal")) == signals


@pytest.mark.parametrize("number", [signal.SIGTRAP, signal.SIGSYS, signal.SIGSEGV], ids=lambda number: number.name)
@pytest.mark.parametrize("scenario", ["blocked", "pending", "ignored", "masked_by_handler", "masked_from_birth"])
def test_signal_state_survives_probes(tracer, build, scenario, number):
    tracer.play(build("signals.c"), scenario, int(number)).assert_counts({"lib:getpgid": 10, "sys:getpgid": 10})


@pytest.mark.parametrize("scenario", ["blocked", "ignored", "masked_by_handler"])
def test_signal_state_survives_when_syscalls_are_not_selected(tracer, build, scenario):
    trace = tracer.play(build("signals.c"), scenario, int(signal.SIGTRAP), select=["--func", "tick"])
    trace.assert_counts({"func:tick": 10})


def test_code_of_a_signal_is_signed(cli, build):
    trace = cli.play(build("signals.c"), "masked_by_handler", int(signal.SIGTRAP))
    assert {event["args"][0]["value"]["si_code"] for event in trace.of_kind("signal")} == {-6}  # SI_TKILL


@pytest.mark.parametrize("stack", [[], ["alternate"]], ids=["same stack", "alternate stack"])
def test_jump_out_of_a_fault_handler(tracer, build, stack):
    trace = tracer.play(build("signals.c"), "jump_from_handler", *stack)
    assert trace.endings("stumble") == ["unwound"] * 10
    assert [call.parent.label for call in trace.calls("tick")] == ["func:jump_from_handler"] * 10


@pytest.fixture
def blocking(build):
    return build("blocking.c", "-fexceptions")


def outcomes(trace, name):
    return [call.leave.get("errno") or call.ret for call in trace.calls(name)]


def test_restarted_read(tracer, blocking):
    trace = tracer.play(blocking, "restarted")
    assert outcomes(trace, "lib:read") == [1] * ROUNDS
    attempts = [call for read in trace.calls("lib:read") for call in read.children if call.label == "sys:read"]
    assert [call.leave.get("errno") or call.ret for call in attempts] == ["ERESTARTSYS", 1] * ROUNDS


@pytest.mark.parametrize(
    "scenario, function",
    [("interrupted", "read"), ("short_sleep", "nanosleep"), ("poll_interrupted", "epoll_wait"),
     ("suspended", "sigsuspend")],
)
def test_handler_interrupts_a_sleep(tracer, blocking, scenario, function):
    trace = tracer.play(blocking, scenario)
    assert outcomes(trace, f"lib:{function}") == ["EINTR"] * ROUNDS
    assert trace.endings("on_signal") == ["return"] * ROUNDS


@pytest.mark.parametrize("select", [[], ["--func", "take_byte"]], ids=["all layers", "no syscalls"])
@pytest.mark.parametrize("scenario", ["ignored_by_default", "ignored_on_request"])
def test_ignored_signal_does_not_interrupt_a_sleep(tracer, blocking, scenario, select):
    assert outcomes(tracer.play(blocking, scenario, select=select), "take_byte") == [1] * ROUNDS


def test_jump_out_of_a_sleep(tracer, blocking):
    assert tracer.play(blocking, "abandoned").endings("take_byte") == ["unwound"] * ROUNDS


def test_thread_cancelled_in_its_sleep(tracer, blocking):
    endings = tracer.play(blocking, "cancelled").endings("take_byte")
    assert len(endings) == ROUNDS and "return" not in endings
