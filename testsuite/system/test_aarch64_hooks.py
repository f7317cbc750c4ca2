"""AArch64's hooks find their rings, and leave the thread as it was, with no register to spare."""

import pytest

from harness import Tracer
from processes import Process

pytestmark = pytest.mark.machine("aarch64")

ROUNDS = 500
FEW = ROUNDS / 5  # the syscalls of start-up count as traps
FUNCTIONS = ["--stats", "-f", "-x", "tick", "-x", "subject_*", "-x", "guarded_*", "--no-libcall", "--no-syscall"]


@pytest.fixture
def program(build):
    return build("aarch64_hooks.c")


def play(program, scenario):
    return Tracer("jump").play(program, scenario, select=FUNCTIONS)


def test_every_register_and_flag_survives(program):
    trace = play(program, "live_registers")
    assert trace.endings("subject_idle") == ["return"] * ROUNDS
    assert [call.texts for call in trace.calls("subject_values")] == [
        ['"text"' if turn % 50 else "0x7000000 <unreadable>", f"{turn}.5"] for turn in range(ROUNDS)]
    assert trace.hits["trap"] < FEW


def test_they_survive_a_signal_in_a_hook(program):
    trace = Tracer("jump").trace(*FUNCTIONS, program, "live_registers_under_signals")
    assert trace.status == 0, trace.stdout
    assert trace.endings("subject_idle") == trace.endings("subject_values") == ["return"] * int(trace.stdout)


def test_hook_at_the_end_of_a_stack_falls_back_to_a_trap(program):
    trace = play(program, "end_of_stack")
    assert trace.endings("subject_idle") == ["return"] * ROUNDS
    assert "no room below the stack pointer" in trace.messages and trace.hits["jump"] > ROUNDS


@pytest.mark.parametrize("scenario, rounds", [
    ("shared_thread_pointer", [1, 1, 2]), ("no_thread_pointer", [1, 1, 2]), ("vfork_child", [1, 3]),
    ("new_thread_pointer", [4]), ("new_thread_pointer_among_threads", [4]),
    ("thread_pointer_taken_over", [2, 3])])
def test_calls_are_their_own_threads(program, scenario, rounds):
    trace = play(program, scenario)
    tids = [call.enter["tid"] for call in trace.calls("tick")]
    assert sorted(map(tids.count, set(tids))) == [ROUNDS * count for count in rounds]
    assert trace.endings("tick") == ["return"] * len(tids)
    assert "traps alone" not in trace.messages
    if scenario not in ("shared_thread_pointer", "thread_pointer_taken_over"):
        assert trace.hits["trap"] < FEW


def test_generated_code_cannot_lead_a_thread_to_anothers_ring(program):
    trace = play(program, "thread_pointer_taken_over_by_generated_code")
    tids = [call.enter["tid"] for call in trace.calls("tick")]
    assert sorted(map(tids.count, set(tids))) == [2 * ROUNDS, 3 * ROUNDS]
    assert "its threads change their thread pointers" in trace.messages


def test_detach_takes_a_lent_thread_pointer_back(program):
    target = Process(program, "idle_without_thread_pointer")
    assert target.read_line() == "ready"
    live = Tracer("jump").attach(target.pid, *FUNCTIONS)
    target.send("x")
    live.wait_for("leave", ROUNDS, name="tick")
    assert live.detach().hits["trap"] < FEW
    result = target.finish()
    assert (result.status, result.stdout) == (0, "")


def test_landing_pads_stay_and_their_sites_become_jumps(program):
    trace = play(program, "landing_pads")
    assert trace.endings("guarded_caller") == trace.endings("subject_guarded") == ["return"] * ROUNDS
    assert trace.hits["trap"] < FEW
