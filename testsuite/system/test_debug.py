"""What the tracer tells of its own work: --debug, and the stops in --stats."""

import json
import re

import pytest

from harness import Tracer

TICKS = 50


def debug_lines(text):
    return re.findall(r"^tracer: debug: \d+\.\d{6} \[\d+\] (.*)$", text, re.MULTILINE)


def ticking(build):
    return build("repeat.c"), "functions", TICKS


def test_stops_are_counted_by_cause(build):
    stops = Tracer("trap").play(*ticking(build), select=["--func", "tick", "--stats"]).stops
    assert stops["at traps"] - 2 * TICKS in range(1, 10)  # the rest are for the start of the program
    assert "for clones, execs and exits" not in stops
    assert stops.pop("total") == sum(stops.values())
    assert "for signals" not in stops


def test_signal_is_counted_as_one(cli):
    assert cli.trace("-e", "trace=kill", "--stats", "sh", "-c", "kill -WINCH $$").stops["for signals"] == 1


def test_each_stop_decision_and_resume_is_logged(build):
    trace = Tracer("trap").trace("--func", "tick", "--stats", "--debug", *ticking(build))
    lines = debug_lines(trace.stderr)
    assert sum(line.startswith("stop: ") and line != "stop: death" for line in lines) == trace.stops["total"]
    entries = [number for number, line in enumerate(lines) if re.fullmatch("probe at 0x[0-9a-f]+: entry", line)]
    assert len(entries) == TICKS
    assert lines[entries[-1] - 1] == "stop: signal SIGTRAP"
    assert lines[entries[-1] + 1] == "resume: run to a syscall, with signal 0"
    assert "syscall: active -> none" in lines
    trace.assert_counts({"func:tick": TICKS})


def test_promotion_is_logged(build):
    lines = debug_lines(Tracer("jump").run("--func", "tick", "--debug", *ticking(build)).stderr)
    assert any(re.fullmatch("site 0x[0-9a-f]+ becomes a jump", line) for line in lines)
    assert any(line.startswith("remote syscall memfd_create = ") for line in lines)


def test_log_beside_json_is_json(cli):
    events = [json.loads(line) for line in cli.run("--json", "--debug", "true").stderr.splitlines()]
    assert any(event["event"] == "notice" and "stop: syscall" in event["text"] for event in events)


@pytest.mark.parametrize("options, is_logged", [
    (["--as=strace", "-d"], True), (["--as=ltrace", "-D", "77"], True), (["--as=ltrace", "-D", "0"], False),
    ([], False),
])
def test_dialects_have_their_own_options_for_it(cli, options, is_logged):
    result = cli.run(*options, "true")
    assert (result.status, "stop: syscall" in debug_lines(result.stderr)) == (0, is_logged)
