"""Programs that leave a tracer little room must still run as they do untraced."""

import signal
from pathlib import Path

import pytest

from processes import Process, threads_of, wait_until
from service import changed_code, code_of, wait_for_release

HOT = 1000
TICK = ["--func", "tick"]
# A second arena of malloc's, and large stacks, would take the room that the scenarios count on.
SMALL = ["prlimit", "--stack=1048576:unlimited", "env", "MALLOC_ARENA_MAX=1"]


@pytest.fixture
def demanding(build):
    return build("demanding.c")


@pytest.mark.parametrize("period_us", ["100", "20"])
@pytest.mark.parametrize("scenario", ["under_a_timer", "under_an_ignored_timer"])
def test_fast_timer_leaves_the_program_time_to_run(tracer, demanding, scenario, period_us):
    trace = tracer.trace(*TICK, "--func", "on_alarm", demanding, scenario, period_us)
    assert (trace.status, trace.stdout) == (0, "")
    trace.assert_counts({"func:tick": 1000})


@pytest.mark.parametrize("name", ["SIGTRAP", "SIGSYS", "SIGSEGV", "SIGFPE"])
def test_fast_timer_whose_signal_cannot_be_blocked_does_too(tracer, demanding, name):
    trace = tracer.trace(*TICK, demanding, "under_a_timer_that_traps", signal.Signals[name].value)
    assert (trace.status, trace.stdout) == (0, "")
    trace.assert_counts({"func:tick": 1000})


def test_signals_that_a_program_raises_are_never_put_off(tracer, demanding):
    tracer.play(demanding, "raises_in_a_chain")


@pytest.mark.parametrize("way", ["mmap", "mremap", "brk", "stack"])
def test_program_gets_the_memory_that_its_limit_allows(tracer, demanding, way):
    trace = tracer.under(SMALL).trace(*TICK, "-e", "trace=read,mremap,brk", demanding, f"grows_by_{way}")
    assert (trace.status, trace.stdout) == (0, "")
    assert [call.how for call in trace.calls("tick")] == ["return"] * 4 * HOT
    assert ("leaves no room" in trace.messages) == (tracer.probes != "trap")
    assert len(trace.calls("sys:mremap")) == (way == "mremap")


@pytest.mark.parametrize("scenario", ["locks_when_hot", "gets_hot_when_locked"])
def test_program_locks_its_memory(tracer, demanding, scenario):
    tracer.play(demanding, scenario, select=TICK).assert_counts({"func:tick": 2 * HOT})


@pytest.mark.parametrize("scenario, follow, ticks", [
    ("child_asks_to_be_traced", ["-f"], 2 * HOT),
    ("child_attaches_to_its_parent", ["-f"], 2 * HOT),
    ("vfork_child_asks_to_be_traced", ["-f"], HOT),
    ("vfork_child_asks_to_be_traced", [], HOT),
])
def test_process_is_let_go_for_another_tracer(tracer, demanding, scenario, follow, ticks):
    trace = tracer.play(demanding, scenario, select=[*TICK, *follow])
    trace.assert_counts({"func:tick": ticks})
    assert "is detached" in trace.messages and "ptrace" in trace.messages


def test_untraceable_clone_that_fails_leaves_the_trace_whole(tracer, demanding):
    trace = tracer.play(demanding, "untraced_clone_fails")
    trace.assert_counts({"func:tick": 2 * HOT, "lib:syscall": 1, "sys:clone": 1})
    assert not trace.of_kind("detach")


def test_sandboxed_program_keeps_the_handler_of_a_blocked_sigtrap(tracer, demanding):
    tracer.play(demanding, "sandbox_blocks_sigtrap", select=TICK).assert_counts({"func:tick": HOT})


def test_sandboxed_program_goes_on_ignoring_sigtrap(tracer, demanding):
    trace = tracer.play(demanding, "sandbox_ignores_sigtrap", select=TICK)
    trace.assert_counts({"func:tick": HOT})
    assert "only the syscalls" in trace.messages


def test_stepped_instruction_waits_for_a_halted_thread(tracer, demanding):
    trace = tracer.play(demanding, "page_comes_from_another_thread", select=["--func", "load_first"])
    if trace.stdout:
        pytest.skip(trace.stdout)
    assert trace.call("load_first").how == "return"


def test_kernel_threads_of_io_uring_are_left_alone(tracer, demanding):
    target = Process(demanding, "has_kernel_threads")
    if (said := target.read_line()) != "ready":
        pytest.skip(said)
    assert len(threads_of(target.pid)) == 3
    live = tracer.attach(target.pid, *TICK)
    target.send("\n")
    assert target.read_line() == "ok"
    trace = live.detach()
    trace.assert_counts({"func:tick": HOT})
    assert [event["tid"] for event in trace.of_kind("attach")] == [target.pid]
    wait_for_release(target.pid)
    target.send("\n")
    assert target.read_line() == "ok"


def test_attach_to_more_functions_than_one_slice_arms(tracer, build):
    count = 5000
    source = Path("many.c").resolve()
    source.write_text('#include "scenario.h"\n' + "".join(
        f'void f{n}(void); ASM_FUNCTION(f{n}, "nop; nop; nop; nop; nop; ret");\n' for n in range(count))
        + 'SCENARIO(serve) { allow_tracers(); for (puts("ready"); getchar() > 0; puts("ok")) {'
        + "".join(f"f{n}();" for n in range(0, count, 7)) + "} }")
    target = Process(build(source), "serve")
    assert target.read_line() == "ready"
    live = tracer.watch("--func", "f[0-9]*", "-p", target.pid)
    wait_until(lambda: "attached to process" in live.read_line(live.stderr), "the notice")
    target.send("\n")
    assert target.read_line() == "ok"
    assert len(live.end(signal.SIGINT).calls()) == len(range(0, count, 7))
    wait_for_release(target.pid)
    target.send("\n")
    assert target.read_line() == "ok"


def test_busy_function_stops_once_while_the_slices_go_in_and_out(cli, build):
    source = Path("hot.c").resolve()
    source.write_text('#include "scenario.h"\n' + "".join(
        f'void f{n}(void); ASM_FUNCTION(f{n}, "nop; nop; nop; nop; nop; ret; .skip 256");\n' for n in range(5000))
        + 'SCENARIO(spin) { allow_tracers(); for (puts("ready");; usleep(100)) for (int i = 0; i < 20; i++) {'
        + "f0(); f4999(); } }")
    target = Process(build(source), "spin")
    assert target.read_line() == "ready"
    live = cli.watch("--stats", "--func", "f[0-9]*", "-p", target.pid)
    live.wait_for("leave", times=2000)
    trace = live.detach()
    assert abs(len(trace.calls("func:f0")) - len(trace.calls("func:f4999"))) <= 1
    assert trace.stops["at traps"] < 500
    assert target.poll() is None


def test_detach_takes_many_pages_of_probes_out_of_a_busy_program(tracer, build):
    count = 400
    source = Path("wide.c").resolve()
    source.write_text('#include "scenario.h"\n' + "".join(
        f'__attribute__((aligned(4096), noinline)) int f{n}(int i) {{ return i + {n}; }}\n' for n in range(count))
        + 'SCENARIO(spin) { allow_tracers(); puts("ready"); for (volatile int i = 0;; i = i % 7 + 1) { usleep(100);'
        + "".join(f"REQUIRE(f{n}(i) == i + {n});" for n in range(0, count, 50)) + "} }")
    target = Process(build(source), "spin")
    assert target.read_line() == "ready"
    before = code_of(target.pid)
    live = tracer.watch("--func", "f[0-9]*", "-p", target.pid)
    live.wait_for("leave", times=500)
    assert {call.how for call in live.detach().calls()[:-1]} == {"return"}
    wait_for_release(target.pid)
    assert not changed_code(target.pid, before)
    assert target.poll() is None
