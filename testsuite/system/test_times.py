"""What is in a duration and what is not. The programs' work is measured in CPU time, so a busy machine is no matter."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from events import label, parse_events
from processes import Process, state_of, tracer_of, wait_until

MS = 1_000_000
OWN = ["--func", "work_and_wait", "--func", "work", "--func", "nap", "--func", "tick"]


@pytest.fixture
def times(build):
    return build("times.c")


@pytest.fixture
def record(cli, times):
    def recorded(name, nap_ms=100):
        assert cli.run("record", "-o", name, *OWN, times, "work_and_wait", nap_ms, 300).status == 0
        return name

    return recorded


def rows_of(events, kind="summary"):
    return {label(event): event for event in events if event["event"] == kind}


def read(cli, *command):
    result = cli.run(command[0], "--json", *command[1:])
    assert result.status == 0, result
    return parse_events(result.stdout)


def test_the_summary_tells_work_from_waits_and_from_stops(tracer, times):
    rows = rows_of(tracer.play(times, "work_and_wait", 100, 2000, select=["-c", *OWN]).events)
    work, nap = rows["func:work"], rows["func:nap"]
    assert 70 * MS < work["cpu_ns"] <= work["self_ns"]
    assert nap["self_ns"] > 90 * MS and nap["cpu_ns"] < nap["self_ns"] / 2
    assert rows["func:tick"]["cpu_ns"] + rows["func:work_and_wait"]["cpu_ns"] < work["cpu_ns"]
    assert "uncertain" not in work


def test_the_time_that_the_supervisor_stands_still_is_its_own(tracer, times):
    live = tracer.watch("--func", "held", "--func", "tick", times, "held")
    supervisor = tracer_of(live.wait_for("start")["pid"])
    wait_until(lambda: state_of(supervisor) == "T", "the supervisor to be stopped")
    time.sleep(0.4)
    os.kill(supervisor, signal.SIGCONT)
    held = live.end().call("held")
    assert held.leave["time_ns"] - held.enter["time_ns"] - held.leave["duration_ns"] > 300 * MS


@pytest.mark.machine("x86_64")
def test_a_tiny_function_is_counted_exactly_in_threads_and_children(cli, times):
    tick = rows_of(cli.play(times, "tiny", select=["-c", "-f", "--func", "tick*"]).events)["func:tick"]
    assert tick["calls"] == 5 * 300000
    assert tick["untimed_calls"] > 0 and tick["uncertain"]


@pytest.mark.machine("x86_64")
def test_the_cost_of_counting_is_not_taken_from_a_later_call(cli, times):
    trace = cli.trace("-c", "--func", "tick*", "--func", "spin", times, "counted_before_a_stop")
    assert rows_of(trace.events)["func:spin"]["cpu_ns"] > 0.8 * int(trace.stdout)


def test_no_clock_is_read_under_a_filter_that_forbids_it(tracer, times):
    tracer.play(times, "clock_forbidden", select=["-c"]).assert_counts({"func:tick": 2000, "func:nap": 10})


def test_a_goroutines_frames_end_with_it(cli, build):
    events = cli.trace("-c", "--no-syscall", build("short_lived.go")).events
    rows, wall_ns = rows_of(events), events[-1]["wall_ns"]
    assert rows["func:runtime.goexit1"]["calls"] >= 100
    assert rows["func:runtime.goexit1"]["total_ns"] < 10 * wall_ns
    assert sum(row["self_ns"] for name, row in rows.items() if "mcall" in name or "setg" in name) < 100 * MS


def test_views_of_one_recording_agree(cli, record):
    recording = record("trace")
    plain = rows_of(read(cli, "report", "--histogram", recording))
    weighed = rows_of(read(cli, "report", "--weight", "cpu", recording))
    for name, row in plain.items():
        assert weighed[name]["self_ns"] == row["cpu_ns"]
        assert sum(bar["calls"] for bar in row["histogram"]) == row["calls"]
        assert row["histogram"][0]["from_ns"] <= row["min_ns"] <= row["max_ns"] < row["histogram"][-1]["to_ns"]
    by_cpu = [row["cpu_ns"] for row in rows_of(read(cli, "report", "--sort", "cpu", recording)).values()]
    assert by_cpu == sorted(by_cpu, reverse=True)


def test_a_range_puts_no_cost_back_into_the_calls_that_it_cuts(cli, times):
    assert cli.run("record", "--probes=trap", *OWN, times, "work_and_wait", 0, 2000).status == 0
    events = [event for event in read(cli, "replay") if event["event"] == "leave"]
    whole, last_tick = events[-1], events[-2]
    cut = read(cli, "replay", "--time-range", f"~{last_tick['time_ns']}ns")
    assert rows_of(cut, "leave")["func:work_and_wait"]["duration_ns"] <= whole["duration_ns"] * 1.02


def test_a_timeline_draws_the_tracers_pauses(cli, record):
    assert cli.run("export", "--format=chrome", "-o", "out.json", record("trace")).status == 0
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert "held by the tracer" in {event.get("name") for event in events}


def test_a_threshold_holds_with_stacks(cli, times):
    trace = cli.play(times, "work_and_wait", 0, 300, select=["-k", "--func-threshold", "70ms", *OWN])
    assert trace.calls("work") and all(call.leave["duration_ns"] >= 70 * MS for call in trace.calls())


def test_a_threshold_that_nothing_reaches_is_named(cli, times):
    assert "no call took" in cli.run("--func-threshold", "50000", times, "cloned").stderr


def test_diff_tells_a_change_from_noise(cli, record):
    before, after = record("before", 0), record("after", 1000)
    assert not any(row["time_changed"] for row in rows_of(read(cli, "diff", before, before), "diff").values())
    assert rows_of(read(cli, "diff", before, after), "diff")["func:nap"]["time_changed"]


def test_diff_pairs_a_clone_with_its_original(cli, build, times):
    for name, program in ("before", times), ("after", build("times.c", '-DCLONE_NAME="original.isra.0"')):
        assert cli.run("record", "-o", name, "--func", "original*", program, "cloned").status == 0
    rows = rows_of(read(cli, "diff", "before", "after"), "diff")
    assert {name: row["calls"] for name, row in rows.items()} == {"func:original": [1, 1]}


def test_cpu_time_outside_the_traced_calls_is_told(cli, times):
    def summary(*functions):
        target = Process(times, "burn_and_wait")
        assert target.read_line() == "ready"
        live = cli.watch("-c", "--by", "thread", *functions, "-p", target.pid)
        wait_until(lambda: "attached to process" in live.read_line(live.stderr), "the notice")
        assert target.finish().status == 0
        return live.end()

    outside = summary("--func", "nap")
    assert [80 * MS < row["outside_cpu_ns"] < 150 * MS for kind in ("subtotal", "total")
            for row in outside.of_kind(kind)] == [True, True]
    assert "outside_cpu_ns" not in summary("--func", "nap", "--func", "burn").of_kind("total")[0]


@pytest.mark.root
def test_stat_divides_the_cpu_time(cli, times):
    trace = cli.play(times, "work_and_wait", 100, 0, select=["--stat", "--func", "work"])
    value = {event["name"]: event["value"] for event in trace.of_kind("counter")}
    assert value["user"] + value["system"] == value["task clock"]
    assert value["user"] > 50 * MS and value["elapsed"] > 200 * MS


@pytest.mark.parametrize("flag, hook", [("-pg", "mcount"), ("-pg", "monstartup"),
                                        ("-finstrument-functions", "__cyg_profile_func_enter")])
def test_profiling_hooks_are_traced_only_by_name(cli, build, flag, hook):
    program = build("times.c", flag)
    assert not any(hook in name for name in cli.play(program, "cloned").counts())
    assert any(hook in name for name in cli.play(program, "cloned", select=["-e", f"*{hook}"]).counts())


@pytest.mark.parametrize("form", ["trap", "jump"])
def test_an_interval_puts_no_cost_back_into_the_calls_that_it_cuts(cli, times, form):
    assert cli.run("record", f"--probes={form}", "--func", "main", *OWN, times, "work_and_wait", 0, 2000).status == 0
    ticks = [event for event in read(cli, "replay") if event["event"] == "leave" and event["name"] == "tick"]
    cut = f"{ticks[-10]['time_ns'] + 1}ns"
    events = read(cli, "report", "--interval", cut)
    first = rows_of(events[:[event["event"] for event in events].index("total")])
    expected = rows_of(read(cli, "report", "--time-range", f"~{cut}"))
    for name in "func:main", "func:work_and_wait":
        assert first[name]["self_ns"] == pytest.approx(expected[name]["self_ns"], abs=1000)


@pytest.mark.parametrize("option", ["--weight", "--sort", "--columns"])
def test_intervals_do_not_pass_wall_time_for_cpu_time(cli, option):
    result = cli.run("-c", "--interval", "1s", option, "cpu", "true")
    assert result.status == 2 and "cannot tell calls' CPU time" in result.stderr


@pytest.mark.parametrize("weight, word", [("wall", "Wall time"), ("cpu", "CPU time")])
def test_an_export_names_its_weight(cli, record, weight, word):
    recording = record("trace", 0)
    for name in "flamegraph", "callgrind":
        assert word in cli.run("export", f"--format={name}", "--weight", weight, recording).stdout
