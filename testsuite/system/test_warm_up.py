"""An attached server gets its jumps while it sleeps."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import Tracer
from processes import Process, tracer_of, wait_until

tracer = Tracer()
NUMBERS = [int(f"{first}{rest:02o}") for first in range(1, 6) for rest in range(64)]
HANDLERS = [f"traced_{number}" for number in NUMBERS]
SUM = sum(3 * number + 1 for number in NUMBERS)


class Server(Process):
    def ask(self, command):
        self.send(command + "\n")
        return int(self.read_line())

    def code(self):
        line = next(line for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines()
                    if " r-xp " in line and line.endswith(self.args[0]))
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            return os.pread(memory.fileno(), end - start, start)


@pytest.fixture
def server(build, request):
    server = Server(build("idle_server.c", getattr(request, "param", "-g0")))
    assert server.ask("r") == SUM
    return server


def log():
    return Path("log.txt").read_text()


def warm_up(server, *options):
    with open("log.txt", "w") as errors:
        live = tracer.watch("--debug", "--stats", "--func", "traced_*", *options, "-p", server.pid, stderr=errors)
    wait_until(lambda: "warm-up ends" in log(), "the warm-up")
    return live


def count_waits():
    return len(re.findall("stop: |asks for", log().partition("warm-up ends")[2]))


@pytest.mark.parametrize("sleepers", [0, 3])
def test_first_request_finds_its_jumps_in_place(server, sleepers):
    for _ in range(sleepers):
        server.ask("t")
    live = warm_up(server)
    assert server.ask("r") == SUM
    assert count_waits() <= 30
    calls = live.detach().calls(*HANDLERS)
    assert [(call.enter["name"], len(call.children)) for call in calls] == [(name, 3) for name in HANDLERS]


@pytest.mark.parametrize("server", ["-g"], indirect=True)
def test_debug_information_is_read_only_for_functions_that_are_called(server):
    live = warm_up(server)
    assert server.ask("r") == SUM
    assert len(HANDLERS) <= count_waits() <= len(HANDLERS) + 30
    assert [(call.ret, sorted(leaf.ret for leaf in call.children)) for call in live.detach().calls(*HANDLERS)] == [
        (3 * number + 1, [number, number, number + 1]) for number in NUMBERS]


def test_data_among_the_instructions_is_left_alone(server):
    live = warm_up(server)
    assert server.ask("d") == 0x90
    live.detach()


def test_memory_and_guesses_go_when_a_limit_leaves_no_room(server):
    live = warm_up(server)
    assert server.ask("m") == 1
    before = count_waits()
    assert server.ask("l") == 5000
    assert count_waits() - before <= 30
    assert server.ask("r") == SUM
    assert live.detach().endings("traced_leaf") == ["return"] * (3 * len(NUMBERS))


def test_request_that_comes_during_the_warm_up_is_traced_whole(server):
    live = tracer.attach(server.pid, "--func", "traced_*")
    for _ in range(20):
        assert server.ask("r") == SUM
        live.wait_for("leave", name=HANDLERS[-1])
    assert live.detach().endings("traced_leaf") == ["return"] * (20 * 3 * len(NUMBERS))


def test_wrong_guess_is_taken_out_and_a_later_call_from_there_is_seen(server):
    live = warm_up(server)
    assert server.ask("l") == 5000
    wait_until(lambda: "was wrong" in log(), "the guess to be taken out")
    for _ in range(20):
        assert server.ask("l") == 5000
    server.ask("p")
    assert server.ask("l") == 5000
    assert live.detach().endings("traced_leaf") == ["return"] * 5000
    assert int(re.search(r"(\d+) hits through jumps", log())[1]) <= 3 * 5000 + 100


def test_wrong_guess_is_taken_out_from_under_busy_threads(server):
    live = warm_up(server)
    for _ in range(3):
        server.ask("b")
    wait_until(lambda: "was wrong" in log(), "the guess to be taken out")
    assert server.ask("r") == SUM
    assert live.detach().endings("traced_leaf") == ["return"] * (3 * len(NUMBERS))


def test_child_of_a_warm_server_runs_untraced(server):
    live = warm_up(server)
    assert server.ask("f") == SUM % 100 << 8
    assert live.detach().calls("traced_leaf") == []


@pytest.mark.parametrize("ending", ["detach", "kill"])
def test_warm_server_gets_its_code_back(server, ending):
    original = server.code()
    live = warm_up(server)
    assert server.code() != original
    if ending == "detach":
        live.detach()
    else:
        os.kill(tracer_of(server.pid), signal.SIGKILL)
        live.finish()
    assert server.code() == original
    assert server.ask("r") == SUM
