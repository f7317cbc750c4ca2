"""Jumps tell the same story as traps, and hold up under volume."""

import re
from pathlib import Path

import pytest

from harness import Tracer, read_trace
from processes import run, wait_until_full
from processor import SYSCALLS_JUMP


def story(trace):
    """The calls, less what differs from run to run: times and addresses."""

    def text(value):
        return re.sub(r"0x[0-9a-f]{5,}", "ADDRESS", value["text"]) if value else None

    return [
        (call.label, call.enter["module"], call.enter["depth"], call.how, call.leave.get("errno"),
         [text(value) for value in (*call.enter["args"], *call.leave["args"], call.leave.get("ret"))])
        for call in trace.calls()
        if "func:main" in call.path and call.label != "sys:getrandom"
    ]


@pytest.mark.parametrize("form", ["jump", "auto"])
@pytest.mark.parametrize(
    "command",
    ["layers.c", "unwinding.cc", "flow.c long_jumps", "flow.c tail_calls", "flow.c hand_to_hand", "imports.c callback",
     "signals.c jump_from_handler", "repeat.c every_layer 1000"],
)
def test_same_events_as_traps(build, form, command):
    source, *arguments = command.split()
    by_traps, by_jumps = (
        story(Tracer(probes).trace(build(source), *arguments, process_group=None)) for probes in ("trap", form))
    assert by_jumps == by_traps != []


@pytest.mark.skipif(not SYSCALLS_JUMP, reason="every syscall stops here")
def test_hot_probes_become_jumps_by_default(cli, build):
    trace = cli.play(build("repeat.c"), "every_layer", 1_000_000, select=["-c", "--stats"])
    trace.assert_counts({"func:tick": 1_000_000, "lib:getpgid": 1_000_000, "sys:getpgid": 1_000_000})
    assert trace.hits["trap"] * 1000 < trace.hits["jump"]


def test_hot_calls_become_jumps_whatever_syscalls_do(cli, build):
    trace = cli.play(build("repeat.c"), "every_layer", 2000, select=["-c", "--stats", "--no-syscall"])
    trace.assert_counts({"func:tick": 2000, "lib:getpgid": 2000})
    assert trace.hits["jump"] > 4 * 1500


def test_traps_stay_traps_on_request(build):
    hits = Tracer("trap").play(build("repeat.c"), "functions", 2000, select=["-c", "--stats"]).hits
    assert hits["jump"] == 0 and hits["trap"] >= 4000


def test_busy_threads_lose_nothing(cli, build):
    cli.play(build("family.c"), "crowd", 8, 500_000, select=["-c"]).assert_counts({"func:tick": 4_000_000})


def test_slow_reader_makes_the_program_wait(tracer, build):
    calls = 10_000 if tracer.probes == "trap" else 1_000_000
    live = tracer.start("--func", "tick", "-o", "-", build("repeat.c"), "functions", calls)
    wait_until_full(live.stdout)
    assert live.poll() is None
    numbers = re.findall(r"tick\(n=(\d+)\)", live.finish().stdout)
    assert list(map(int, numbers)) == list(range(calls))


def peak_kilobytes(cli, *arguments):
    """A child of ours would start with our own size as its peak, so a small program does the measuring."""
    result = run("time", "--format=%M", *cli.argv("-c", "-o", "summary", *arguments))
    assert result.status == 0
    return int(result.stderr)


def test_summary_memory_does_not_grow_with_the_calls(cli, build):
    few, many = (peak_kilobytes(cli, build("repeat.c"), "functions", calls) for calls in (1_000_000, 10_000_000))
    assert many < few + 4096


def test_a_thousand_busy_threads_fit_in_bounded_memory(cli, build):
    assert peak_kilobytes(cli, build("family.c"), "crowd", 1000, 10_000) < 512 * 1024


def rows_of(trace):
    return {row["name"]: row for row in trace.of_kind("summary")}


def test_runs_of_leaf_calls_add_up_in_the_summary(cli, build):
    rows = rows_of(cli.play(build("repeat.c"), "functions", 200_000, select=["-c", "--func", "main", "--func", "tick"]))
    main, tick = rows["main"], rows["tick"]
    assert (tick["calls"], tick["self_ns"]) == (200_000, tick["total_ns"])
    assert main["total_ns"] == main["self_ns"] + tick["total_ns"]
    assert tick["min_ns"] * tick["calls"] <= tick["total_ns"] <= tick["max_ns"] * tick["calls"]


def test_runs_of_leaf_calls_are_recorded_one_by_one(cli, build):
    assert cli.run("record", "--no-args", "--func", "tick", build("repeat.c"), "functions", 20_000).status == 0
    replayed = read_trace(cli.run("replay", "--json", "-o", "replay.json"), Path("replay.json")).calls("tick")
    reported = rows_of(read_trace(cli.run("report", "--json", "-o", "report.json"), Path("report.json"), check=False))
    assert len(replayed) == reported["tick"]["calls"] == 20_000
    assert sum(call.leave["duration_ns"] for call in replayed) == reported["tick"]["total_ns"]
    assert all(call.leave["duration_ns"] <= call.leave["time_ns"] - call.enter["time_ns"] for call in replayed)


@pytest.mark.parametrize("recorded", [False, True])
def test_values_hold_in_calls_of_any_depth_and_in_tail_calls(cli, build, recorded):
    command = ["--func", "descend", "--func", "hand_on", "--func", "apply", build("repeat.c"), "deep_values", 300]
    if recorded:
        assert cli.run("record", *command).status == 0
    trace = (read_trace(cli.run("replay", "--json", "-o", "replay.json"), Path("replay.json")) if recorded
             else cli.trace(*command))
    wanted = []
    for turn in range(300):
        wanted += [("descend", str(depth), turn + depth) for depth in range(turn % 150, -1, -1)]
        wanted += [("hand_on", str(turn), turn), ("apply", str(turn), turn)]
    calls = trace.calls("descend", "hand_on", "apply")
    assert [(call.enter["name"], call.enter["args"][0]["text"], call.ret) for call in calls] == wanted
    assert all("identity" in call.enter["args"][1]["text"] for call in trace.calls("apply"))
    assert [len(call.children) for call in calls] == [name != "apply" for name, _, _ in wanted]


def test_nested_calls_keep_their_own_values(cli, build):
    select = ["--func", "shift", "--func", "halve"]
    assert cli.run("record", *select, build("repeat.c"), "nested_values", 5000).status == 0
    calls = read_trace(cli.run("replay", "--json", "-o", "replay.json"), Path("replay.json")).calls("shift")
    assert len(calls) == 5000
    for turn, call in enumerate(calls):
        (inner,) = call.children
        point, scale, name = (value["text"] for value in call.enter["args"])
        assert (float(scale), name) == (4, '"by one"' if turn % 2 else '"at rest"') and f"y={turn}" in point
        assert float(inner.enter["args"][0]["text"]) == turn == 2 * float(inner.leave["ret"]["text"])
        assert float(call.leave["ret"]["text"]) == 2 * turn
