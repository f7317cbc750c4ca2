"""What --leaks adds to the blocks that are held: which are lost, the peak, growth and exports. Also stacks at jumps."""

import re
from pathlib import Path

import pytest

from events import parse_events
from processes import Process, run
from processor import SYSCALLS_JUMP

REACHABLE, LOST = {1001, 1002, 1003, 1004, 1005, 1006}, {2001, 2002, 2003, 2005, 2008}
STRAY_CALLS = 4 * 100 * 8


@pytest.fixture
def shapes(build):
    return build("stack_shapes.cc")


def of_kind(events, kind):
    return [row for row in events if row["event"] == kind]


def assert_lost_are_told(events):
    leaks = [row for row in of_kind(events, "leak") if row["held"]["bytes"] in REACHABLE | LOST]
    assert {row["held"]["bytes"]: row["lost"]["bytes"] for row in leaks} == \
        {size: size * (size in LOST) for size in REACHABLE | LOST}
    assert of_kind(events, "heap")[0]["lost"] == {"bytes": sum(LOST), "blocks": len(LOST)}
    assert [row["held"]["bytes"] for row in of_kind(events, "leak")[:len(LOST)]] == sorted(LOST, reverse=True)


def test_lost_blocks_are_told_from_reachable_ones(tracer, build):
    trace = tracer.trace("--leaks", "-yy", build("lost.c", "-w"))
    assert_lost_are_told(trace.events)
    assert re.fullmatch(r"TCP:\[127.0.0.1:\d+\]", trace.of_kind("leaked_descriptor")[0]["path"])


def test_a_static_c_library_loses_nothing(cli, build):
    leaks = cli.trace("--leaks", build("lost.c", "-w", "-static")).of_kind("leak")
    assert set() < {row["lost"]["bytes"] for row in leaks if row["lost"]["blocks"]} <= LOST


def test_a_recording_knows_the_lost_blocks(cli, build):
    cli.run("record", "--leaks", build("lost.c", "-w"))
    assert_lost_are_told(parse_events(cli.run("report", "--leaks", "--json").stdout))


def test_blocks_are_lost_by_the_time_of_a_detach(cli, build):
    server = Process(build("leaks.c", "-O0", "-w"), "serve")
    server.read_line()
    live = cli.watch("--leaks", "-p", server.pid)
    assert "attached" in live.read_line(live.stderr)
    for _ in range(10):
        server.send("\n")
        server.read_line()
    [heap] = live.detach().of_kind("heap")
    assert heap["held"]["blocks"] == 10 and 7 <= heap["lost"]["blocks"] <= 9


def test_the_peak_and_growth(cli, build):
    trace = cli.trace("--leaks", build("leaks.c", "-O0", "-w"), "stacks")
    assert [(row["peak"]["bytes"], row["backtrace"][0]["function"]) for row in trace.of_kind("peak_holder")] == [
        (1000000, "spike"), (300, "lose")]
    [heap] = trace.of_kind("heap")
    growth = heap["growth"]
    assert growth["bytes"][(heap["peak_time_ns"] - growth["start_ns"]) // growth["step_ns"]] == 1000300
    assert growth["bytes"][-1] in (5300, 1000300)


def test_other_allocators(cli, build):
    leaks = cli.trace("--leaks", build("other_allocators.c")).of_kind("leak")
    assert {row["name"]: row["held"]["bytes"] for row in leaks} == {
        "rallocx": 10, "xallocx": 23, "tc_memalign": 30, "mi_heap_calloc": 40, "mi_heap_realloc": 50,
        "mi_rezalloc_aligned": 60, "mi_heap_recalloc": 70}


def test_rusts_library_is_passed_over_without_debug_information(cli, build):
    allocators = cli.trace("--leaks", build("other_allocators.c", "-g0")).of_kind("allocator")
    assert [row["caller"] for row in allocators] == ["main"]


def test_the_programs_own_function_has_allocated(tracer, shapes):
    allocators = tracer.trace("--leaks", shapes, 50).of_kind("allocator")
    rows = {row["caller"]: row["allocated"]["blocks"] for row in allocators}
    assert (rows["fill"], rows["leaf"]) == (5 * 50, 2 * 50 + 20)


def test_a_wrapper_of_the_allocator_is_passed_over(cli, build):
    allocators = cli.trace("--leaks", build("wrappers.c")).of_kind("allocator")
    assert {row["caller"]: row["allocated"]["bytes"] for row in allocators} == {
        "make_key": 10, "make_value": 200, "grow_by_realloc": 3000}


def test_jumps_give_the_stacks_that_traps_do(cli, shapes):
    def stacks(form):
        trace = cli.trace(f"--probes={form}", "-k", "--func", "leaf", "-e", "malloc", "-e", "trace=getppid",
                          "--probe", "fill", shapes, 25)
        return [[(place["module"], place["offset"], place["function"]) for place in row["backtrace"]]
                for row in trace.events if "backtrace" in row]

    assert stacks("jump") == stacks("trap") != []


@pytest.mark.parametrize("options", [["--leaks"], ["-k", "--func", "leaf"], ["-w1", "-e", "trace=getppid"]])
def test_a_stack_takes_no_stop(cli, shapes, options):
    if not SYSCALLS_JUMP:
        pytest.skip("each syscall stops on this system")

    def stops(rounds):
        text = cli.run("--stats", "-o", "/dev/null", *options, shapes, rounds).stderr
        return int(re.search(r"(\d+) stops", text)[1])

    assert stops(2100) - stops(100) < 200  # a start varies by up to 100


@pytest.mark.parametrize("options, arguments", [
    (["--leaks"], ["timer"]), (["-k", "-e", "trace=getppid"], []), (["--probes=trap", "-k", "--func", "allocate"], [])])
def test_stray_frame_pointers_do_no_harm(cli, build, options, arguments):
    result = cli.run("--json", "-o", "out.json", *options, build("stray_frames.c", "-w"), *arguments)
    assert (result.status, result.stdout) == (0, "0 faults, 0 requests, SIGSEGV blocked and caught, SIGBUS ignored\n")
    events = parse_events(Path("out.json").read_text())
    if arguments:
        assert of_kind(events, "allocator")[0]["allocated"]["blocks"] > STRAY_CALLS
        assert of_kind(events, "heap")[0]["lost"]["blocks"] == 0
    else:
        assert sum(any(place.get("function") == "call_with_frame_pointer" for place in row.get("backtrace", ()))
                   for row in events) == STRAY_CALLS


def test_pprof_has_the_allocations(cli, build):
    cli.run("record", "--leaks", build("leaks.c", "-O0", "-w"), "stacks")
    cli.run("export", "--format=pprof", "-o", "heap.pb.gz")

    def top(*options):
        text = run("go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *options, "heap.pb.gz").stdout
        return {name: int(flat) for flat, name in re.findall(r"^ *([1-9]\d*)B .* (\S+)$", text, re.MULTILINE)}

    assert top() == {"spike": 1000000, "lose": 5300}
    assert top("-sample_index=lost_space") == {"lose": 300}
