"""A wait that only tracing interrupts times out when it would have untraced, with the same result."""

import os
import re
import signal
import struct
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from processes import Process, run, state_of, tracer_of, wait_until
from processor import syscall_of

ROUNDS = 3
FOR_EVER_MS = 1000000

# For each wait of the program: its syscall, and the error with which that times out.
WAITS = {
    "sigtimedwait": ("rt_sigtimedwait", "EAGAIN"), "semtimedop": ("semtimedop", "EAGAIN"),
    "epoll_wait": (syscall_of("epoll_wait"), None), "epoll_pwait2": ("epoll_pwait2", None),
    "io_getevents": ("io_getevents", None), "io_pgetevents": ("io_pgetevents", None),
    "io_uring_enter": ("io_uring_enter", "ETIME"), "read": ("read", "EAGAIN"), "recvmsg": ("recvmsg", "EAGAIN"),
    "preadv2": ("preadv2", "EAGAIN"), "send": ("send", "EAGAIN"), "splice_from": ("splice", "EAGAIN"),
    "splice_to": ("splice", "EAGAIN"), "accept": ("accept", "EAGAIN"), "connect_tcp": ("connect", "EINPROGRESS"),
    "connect_unix": ("connect", "EAGAIN"),
}
NOT_EVERYWHERE = {"io_uring_enter": "io_uring is not allowed here", "splice_to": "this kernel splices to a full socket"}
AGE_MS = 400  # of a wait at the attach
knows_age = pytest.mark.skipif(not Path("/proc/self/sched").exists(), reason="it needs /proc/PID/sched")
FILLED_FIRST = ["send"]  # by the same syscall, until that fails


def start(build, *scenario):
    target = Process(build("timeouts.c"), *scenario)
    assert target.read_line() == "ready"
    wait_until(lambda: state_of(target.pid) == "S", "the wait")
    return target


@pytest.mark.parametrize("wait", WAITS)
@pytest.mark.parametrize("scenario", ["stream_of_signals", "two_signals"])
def test_ignored_signals_do_not_prolong_a_wait(tracer, build, scenario, wait):
    if wait in NOT_EVERYWHERE and run(build("timeouts.c"), scenario, wait).status:
        pytest.skip(NOT_EVERYWHERE[wait])
    trace = tracer.trace("-e", f"trace=/^{WAITS[wait][0]}", build("timeouts.c"), scenario, wait)
    assert trace.status == 0, trace.stdout
    errors = [event.get("errno") for event in trace.of_kind("leave")]
    assert errors.count(WAITS[wait][1]) == ROUNDS * (2 if wait in FILLED_FIRST else 1) and "EINTR" not in errors


@pytest.mark.parametrize("scenario", ["stream_of_signals", "two_signals"])
def test_a_wait_in_a_library_that_is_unread_is_not_prolonged(cli, build, scenario):
    result = cli.run("--as=strace", "-o", "trace.txt", build("timeouts.c"), scenario, "epoll_wait")
    assert result.status == 0, result.stdout


def test_connect_that_an_attach_restarts_keeps_its_error(tracer, build):
    target = start(build, "again_and_again", "connect_tcp")
    live = tracer.attach(target.pid, "-e", "trace=connect")
    live.wait_for("leave", errno="EINPROGRESS")
    assert target.finish().status == 0
    assert "EALREADY" not in [event.get("errno") for event in live.end().of_kind("leave")]


@knows_age
@pytest.mark.parametrize("wait", ["epoll_wait", "sigtimedwait", "io_pgetevents", "recvmsg"])
def test_wait_that_an_attach_interrupts_has_only_the_rest_of_its_timeout(tracer, build, wait):
    for timeout_ms in 1500, 30000:  # the first may be over before a slow machine has attached
        target = start(build, "once", wait, str(timeout_ms))
        time.sleep(AGE_MS / 1000)
        live = tracer.attach(target.pid, "-e", f"trace=/^{WAITS[wait][0]}")
        assert target.read_line() == "timed out" and target.finish().status == 0
        if ends := live.end().of_kind("leave"):
            break
    assert [end.get("errno") for end in ends] == [WAITS[wait][1]]
    assert ends[0]["duration_ns"] < timeout_ms * 1e6


@knows_age
@pytest.mark.machine("x86_64")
def test_attach_changes_no_register_that_the_program_may_need(tracer, build):
    """It would stay changed if the supervisor were killed."""
    target = start(build, "long_wait_inline")
    time.sleep(AGE_MS / 1000)
    live = tracer.attach(target.pid, "-e", "trace=/^epoll")
    live.wait_for("enter", layer="sys")
    assert timeout_in_kernel(target) == FOR_EVER_MS
    assert target.finish().status == 0


@knows_age
@pytest.mark.parametrize("wait", ["sigtimedwait", "epoll_pwait2"])
def test_detach_leaves_a_timespec_the_rest_of_its_time(cli, build, wait):
    target = start(build, "once", wait, str(FOR_EVER_MS))
    time.sleep(AGE_MS / 1000)
    assert cli.run("--stacks", "-p", target.pid).status == 0
    assert FOR_EVER_MS / 2 < timespec_in_kernel(target, wait) < FOR_EVER_MS - AGE_MS / 4


@pytest.mark.parametrize("by_loader", [False, True], ids=["directly", "by its loader"])
def test_detach_leaves_a_wait_in_an_unread_library_the_rest_of_its_time(cli, build, by_loader):
    program = build("timeouts.c", "-no-pie")
    loader = re.findall(r"interpreter: (.*)]", run("readelf", "-l", program).stdout) if by_loader else []
    command = cli.start("-c", "-e", "trace=all", "sh", "-c", 'echo $$; exec "$@"', "sh",
                        *loader, program, "once", "sigtimedwait", str(FOR_EVER_MS))
    target = SimpleNamespace(pid=int(command.read_line()))
    try:
        assert command.read_line() == "ready"
        timeout_in_kernel(target)
        time.sleep(AGE_MS / 1000)
        os.kill(command.pid, signal.SIGKILL)
        wait_until(lambda: not tracer_of(target.pid), "the detach")
        assert FOR_EVER_MS / 2 < timespec_in_kernel(target, "sigtimedwait") < FOR_EVER_MS - AGE_MS / 4
    finally:
        os.kill(target.pid, signal.SIGKILL)


def timespec_in_kernel(target, wait):
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(timeout_in_kernel(target, 2 if wait == "sigtimedwait" else 3))
        seconds, nanoseconds = struct.unpack("2q", memory.read(16))
    return seconds * 1000 + nanoseconds / 1e6


def timeout_in_kernel(target, argument=3):
    def sleeping_call():
        words = Path(f"/proc/{target.pid}/syscall").read_text().split()
        return state_of(target.pid) == "S" and len(words) > 4 and words

    return int(wait_until(sleeping_call, "the wait")[1 + argument], 16)


@knows_age
def test_snapshot_leaves_a_wait_the_rest_of_its_timeout(cli, build):
    before = time.monotonic()
    target = start(build, "long_wait_in_libc")
    time.sleep(AGE_MS / 1000)
    assert cli.run("--stacks", "-p", target.pid).status == 0
    assert AGE_MS / 10 < FOR_EVER_MS - timeout_in_kernel(target) < (time.monotonic() - before) * 1000
    assert target.finish().status == 0


def timeout_after_detach(tracer, target):
    live = tracer.attach(target.pid, "-e", "trace=/^epoll")
    live.wait_for("enter", layer="sys")
    live.detach()
    left_ms = timeout_in_kernel(target)
    assert target.finish().status == 0
    return left_ms


def test_detach_leaves_a_wait_the_rest_of_its_timeout(tracer, build):
    assert FOR_EVER_MS / 10 < timeout_after_detach(tracer, start(build, "long_wait_in_libc")) < FOR_EVER_MS


@pytest.mark.machine("x86_64")
def test_detach_keeps_a_register_that_the_program_may_need(tracer, build):
    assert timeout_after_detach(tracer, start(build, "long_wait_inline")) == FOR_EVER_MS
