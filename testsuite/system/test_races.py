"""The supervisor's own stops, remote syscalls and mappings, at the worst moment for the program."""

import os
import resource
import signal

import pytest

from processes import Process, run, state_of, wait_until


@pytest.fixture
def races(build):
    return build("races.c")


@pytest.mark.parametrize(
    "scenario",
    [
        "stolen_signal",
        "timeout_among_ignored_signals",
        "blocked_write",
        "flags_among_signals",
        "hole_is_mapped_again",
    ],
)
def test_program_is_not_disturbed(cli, races, scenario):
    """In the default form, where probes turn into jumps part way through."""
    cli.play(races, scenario, select=["-c"])


def test_agent_starts_between_a_wait_and_its_handler(cli, races):
    cli.play(races, "temporary_mask", select=["-c", "-f", "--trace", "epoll_pwait"])


def test_killed_thread_shows_no_invented_signal_or_result(cli, races):
    trace = cli.play(races, "exits_among_stops", select=["--probes=trap", "-f", "--func", "tick", "--trace", "getppid"])
    assert "SIGTRAP" not in str(trace.of_kind("signal"))
    assert 0 not in [call.leave["ret"]["value"] for call in trace.calls("sys:getppid") if call.how == "return"]


@pytest.mark.parametrize("follow", [[], ["-f"]])
def test_child_of_an_undumpable_process_runs(tracer, races, follow):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = run(*powerless, *tracer.argv("-c", *follow, races, "undumpable_parent"))
    assert (result.status, result.stdout) == (0, "")


def test_children_run_when_the_tracer_is_out_of_descriptors(tracer, races):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    result = tracer.run("-c", "-f", races, "many_children", preexec_fn=limit)
    assert (result.status, result.stdout) == (0, "")


def test_detach_in_a_container_fails_no_syscall(cli, races):
    command = cli.argv("--probes=trap", "-c", "--trace", "getpid", "--duration", "50ms", races, "busy_until_detached")
    for _ in range(8):
        result = run(races, "contain", *command)
        assert (result.status, result.stdout) == (0, "")


def test_child_that_is_forked_during_a_gradual_detach_has_clean_code(cli, build):
    target = Process(build("wide_forker.c"), "fork_slowly")
    assert target.read_line() == "ready"
    for _ in range(8):
        cli.run("-c", "--func", "page_*", "--duration", "100ms", "-p", target.pid)
    result = target.finish()
    assert (result.status, result.stderr) == (0, "")


def start_slow_clone(races, *arguments):
    target = Process(races, "slow_clone", *arguments)
    if target.read_line() == "unavailable":
        assert target.finish().status == 0
        pytest.skip("it needs Linux 6.9, and userfaultfd for the kernel's own faults")
    return target


def test_attach_finds_the_thread_that_is_born_of_a_clone_under_way(cli, races):
    target = start_slow_clone(races)
    cli.trace("--func", "tick", "-p", target.pid).assert_counts({"func:tick": 7})
    assert target.finish().status == 0


def test_process_that_is_stuck_in_a_clone_gets_no_probes(cli, races):
    target = start_slow_clone(races, "held")
    live = cli.watch("--func", "tick", "-p", target.pid)
    assert "1 child process" in live.read_line(live.stderr)
    assert "is stuck in making a child" in live.read_line(live.stderr)
    target.send("\n")
    assert target.finish().status == 0
    trace = live.end()
    assert not trace.of_kind("enter") and "attached" not in trace.messages


def test_attach_during_an_exec(cli, races):
    target = Process(races, "endless_exec")
    for _ in range(20):
        assert cli.run("-c", "--func", "tick", "--duration", "20ms", "-p", target.pid).status == 0
    assert target.finish().status == 0


def test_exec_in_a_process_whose_leader_was_gone_at_the_attach(tracer, races):
    target = Process(races, "leaderless_exec")
    wait_until(lambda: state_of(target.pid) == "Z", "the leader to exit")
    live = tracer.attach(target.pid)
    target.send("x")
    assert target.read_line() == "replaced"
    assert len(live.end().of_kind("exec")) == 1


def test_detach_from_a_stuck_thread_can_be_left_to_the_background(cli, races):
    target = Process(races, "slow_vfork")
    assert target.read_line() == "ready"
    live = cli.attach(target.pid)
    wait_until(lambda: live.send_signal(signal.SIGINT) or live.poll() is not None, "the command to give up")
    assert target.finish().status == 0
    trace = live.end()
    assert trace.status == 1 and f"thread {target.pid} is in an uninterruptible sleep" in trace.stderr
    assert target.pid in [event["pid"] for event in trace.of_kind("detach")]


def test_stuck_thread_does_not_hold_up_a_refusal(cli, races):
    target, taken = Process(races, "slow_vfork"), Process("cat")
    assert target.read_line() == "ready"
    cli.attach(taken.pid)
    refused = cli.start("-p", target.pid, "-p", taken.pid)
    wait_until(lambda: refused.poll() is not None, "the command to fail")
    assert target.finish().status == 0
    result = refused.finish()
    assert result.status == 1 and f"cannot attach to {taken.pid}" in result.stderr


def test_process_that_is_slow_to_stop_is_traced_once_it_does(tracer, races):
    target = Process(races, "slow_vfork")
    assert target.read_line() == "ready"
    live = tracer.attach(target.pid)
    assert target.finish().status == 0
    live.end().assert_counts({"func:tick": 10})
