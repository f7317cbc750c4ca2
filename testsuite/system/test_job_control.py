"""A traced job on a terminal, under an interactive shell."""

import fcntl
import os
import re
import select
import shlex
import signal
import termios

import pytest

from events import parse_events
from processes import LIMIT, Process, prepare_child, state_of, wait_until

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"
PROMPT = "prompt>"


class Terminal:
    def __init__(self, master, slave):
        def take_terminal():
            prepare_child()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        self.master, self.unread = master, ""
        Process("bash", "--norc", "--noediting", "-i", "-b", stdin=slave, stdout=slave, stderr=slave,
                env={"PS1": PROMPT, "HISTFILE": "", "TERM": "dumb"}, start_new_session=True, preexec_fn=take_terminal)
        self.expect(PROMPT)

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Reads up to the pattern, and returns its match."""
        while not (match := re.search(pattern, self.unread)):
            assert select.select([self.master], [], [], LIMIT)[0], f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.master, 1 << 16).decode(errors="replace")
        self.unread = self.unread[match.end():]
        return match

    def converse(self, number):
        self.type(f"{number}\n")
        self.expect(f"heard {number * 5 + 1}\\b")

    def suspend(self):
        self.type(CTRL_Z)
        self.expect(f"(?s)Stopped.*{PROMPT}")

    def resume(self):
        shell = os.tcgetpgrp(self.master)
        self.type("fg\n")
        wait_until(lambda: os.tcgetpgrp(self.master) != shell, "the job to get the terminal")

    def last_status(self):
        self.expect(PROMPT)
        self.type("echo status $?\n")
        return int(self.expect(r"status (\d+)\s")[1])


@pytest.fixture
def terminal():
    master, slave = os.openpty()
    yield Terminal(master, slave)
    os.close(master)
    os.close(slave)


@pytest.fixture
def traced(tracer):
    """The command line that traces a command."""
    return lambda *command, options="--json -o events": shlex.join(map(str, tracer.argv(*options.split(), *command)))


@pytest.fixture
def job(terminal, traced, build):
    """Starts a scenario of terminal.c in the foreground."""

    def start(scenario, options="--json -o events"):
        terminal.type(traced(build("terminal.c"), scenario, options=options) + "\n")
        terminal.expect("listening\r\n")
        terminal.converse(1)
        return terminal

    return start


def events(kind, **fields):
    with open("events") as stream:
        whole_lines = stream.read().rpartition("\n")[0]
    return [event for event in parse_events(whole_lines) if (fields | {"event": kind}).items() <= event.items()]


def program_id():
    return wait_until(lambda: events("enter", name="tick"), "the first call")[0]["pid"]


ANY_GROUP = pytest.mark.parametrize("scenario", ["plain", "own_group"])


@ANY_GROUP
def test_ctrl_z_stops_the_program_until_fg(job, scenario):
    terminal = job(scenario)
    for number in 2, 3:
        terminal.suspend()
        assert state_of(program_id()) in "Tt"
        terminal.resume()
        terminal.converse(number)
    terminal.type(CTRL_D)
    assert terminal.last_status() == 0
    assert len(events("leave", name="tick")) == 3
    assert [event["signal"] for event in events("stop")] == ["SIGTSTP"] * 2


def test_job_stops_only_when_the_program_does(job):
    terminal = job("polite")
    terminal.type(CTRL_Z)
    terminal.expect(f"(?s)tidied up.*Stopped.*{PROMPT}")
    terminal.resume()
    terminal.expect("back again")
    terminal.converse(2)


@ANY_GROUP
def test_background_job_stops_when_it_reads(job, scenario):
    terminal = job(scenario)
    terminal.suspend()
    terminal.type("bg\n")
    terminal.expect("Stopped")
    terminal.resume()
    terminal.converse(2)


def test_stop_and_continue_sent_to_the_program_alone(job):
    terminal = job("plain")
    tracer_id = os.tcgetpgrp(terminal.master)
    os.kill(program_id(), signal.SIGSTOP)
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    os.kill(program_id(), signal.SIGKILL)
    wait_until(lambda: state_of(tracer_id) in "ZX", "the tracer to end with the program")


@pytest.mark.parametrize("key, number", [(CTRL_C, signal.SIGINT), (CTRL_BACKSLASH, signal.SIGQUIT)], ids=["C", "quit"])
@ANY_GROUP
def test_key_kills_the_program_and_the_tracer_follows(job, scenario, key, number):
    terminal = job(scenario)
    terminal.type(key)
    assert terminal.last_status() == 128 + number
    assert [event["signal"] for event in events("exit")] == [number.name]


def test_program_that_handles_ctrl_c_gets_each_once_and_stays_traced(job):
    terminal = job("stubborn")
    for count in 1, 2:
        terminal.type(CTRL_C)
        terminal.expect(f"interrupt {count}")
        terminal.converse(count + 1)
    terminal.type(CTRL_D)
    assert terminal.last_status() == 0
    assert (len(events("leave", name="announce")), len(events("leave", name="tick"))) == (2, 3)


def test_summary_comes_before_the_prompt(job):
    terminal = job("plain", "-c")
    terminal.type(CTRL_C)
    assert "tick" in terminal.expect(f"(?s).*?{PROMPT}")[0]


def test_child_of_timeout_has_the_terminal(terminal, traced, build):
    terminal.type(traced("timeout", "1h", "sh", "-c", 'echo reader $$; exec "$0" plain', build("terminal.c")) + "\n")
    reader = int(terminal.expect(r"reader (\d+)\s")[1])
    terminal.expect("listening")
    terminal.converse(1)
    terminal.suspend()
    # The shell has waited only for timeout. Until the reader stops too, it can take what is typed, as it can untraced.
    wait_until(lambda: state_of(reader) == "T", "the reader to stop")
    terminal.resume()
    terminal.converse(2)
    terminal.type(CTRL_C)
    assert terminal.last_status() in (124, 128 + signal.SIGINT)


def test_group_made_in_a_script_is_in_the_background(terminal, traced):
    """As untraced, a read stops it, and does not fail."""
    command = traced("timeout", "1h", "sh", "-c", "echo reader $$; exec head -1")
    terminal.type(shlex.join(["sh", "-c", f"{command}; exit"]) + "\n")
    reader = int(terminal.expect(r"reader (\d+)")[1])
    wait_until(lambda: state_of(reader) == "T", "the reader to stop")
    assert os.tcgetpgrp(terminal.master) != os.getpgid(reader)


def test_rest_of_a_pipeline_keeps_the_use_of_the_terminal(terminal, traced):
    command = traced("timeout", "1h", "yes")
    terminal.type(f"{command} | (read word; echo got $word; read line </dev/tty; echo got $line)\n")
    terminal.expect("got y")
    terminal.type("typed\n")
    terminal.expect("got typed")
    assert terminal.last_status() == 0


def test_interactive_shell_as_the_program(terminal, traced, build):
    command = traced("bash", "--norc", "--noediting", "-i", options="-o log --trace setpgid")
    terminal.type(f"PS1=inner: {command}\n")
    terminal.expect("\ninner:")
    terminal.type(f"{build('terminal.c')} plain\n")
    terminal.converse(1)
    terminal.type(CTRL_Z)
    terminal.expect("(?s)Stopped.*inner:")
    terminal.type("suspend\n")
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.resume()
    terminal.expect("inner:")
    terminal.type("kill -KILL %1; wait -f %1; exit 7\n")
    assert terminal.last_status() == 7


def test_program_in_a_new_session_leaves_the_terminal_to_the_job(terminal, traced, build):
    terminal.type(traced("setsid", "-w", build("terminal.c"), "plain") + "\n")
    terminal.converse(1)
    terminal.type(CTRL_D)
    assert terminal.last_status() == 0


def test_job_follows_a_program_that_has_been_let_go(job):
    terminal = job("plain", "--json -o events --trigger tick@finish")
    tracer_id = os.tcgetpgrp(terminal.master)
    program = wait_until(lambda: events("detach"), "the detach")[0]["pid"]
    terminal.suspend()
    os.kill(program, signal.SIGKILL)
    wait_until(lambda: state_of(tracer_id) in "ZX", "the tracer to end with the program")
