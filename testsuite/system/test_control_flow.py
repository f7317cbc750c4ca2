"""Calls that end in some other way than by returning to their caller, in C and in other languages."""

import pytest

from events import label


@pytest.fixture(params=["-O0", "-O2"])
def flow(request, build):
    return build("flow.c", request.param)


def test_longjmp_unwinds_what_it_passes(tracer, flow):
    trace = tracer.play(flow, "long_jumps")
    assert trace.endings("fall") == ["unwound"] * 40
    assert trace.endings("lib:longjmp") == ["unwound"] * 10
    assert trace.endings("lib:_setjmp") == ["return"] * 10
    assert [event["name"] for event in trace.of_kind("return_again")] == ["_setjmp"] * 10
    assert [(call.parent.label, call.parent.ret) for call in trace.calls("tick")] == [("func:land", 2)] * 10


def test_large_frames_are_on_one_stack(tracer, flow):
    trace = tracer.play(flow, "large_frames")
    assert [(call.parent.label, call.how) for call in trace.calls("sink")] == [
        ("func:large_frames", "unwound"), *[("func:sink", "unwound")] * 3]
    assert [call.parent.label for call in trace.calls("tick")] == ["func:large_frames"]


def test_call_that_runs_again_is_not_a_tail_call(tracer, flow):
    calls = tracer.play(flow, "unannounced_jumps").calls("bail_out")
    assert [(call.parent.label, call.how) for call in calls] == [("func:unannounced_jumps", "unwound")] * 10


def test_tail_calls_nest_and_end_together(tracer, flow):
    calls = tracer.play(flow, "tail_calls").calls("is_even", "is_odd")
    assert [call.enter["depth"] - calls[0].enter["depth"] for call in calls] == [0, 1, 2, 3, 4] * 3
    assert {(call.how, call.leave["ret"]["text"]) for call in calls} == {("return", "true")}


def test_deep_recursion_is_counted_and_timed_once(tracer, build):
    trace = tracer.play(build("flow.c"), "recursion", select=["-c"])
    trace.assert_counts({"func:dig": 15000})
    total = {label(row): row["total_ns"] for row in trace.of_kind("summary")}
    assert total["func:dig"] <= total["func:main"]


def test_program_sees_its_own_return_addresses(tracer, flow):
    tracer.play(flow, "own_backtrace").assert_counts({"func:look_back": 5, "lib:backtrace": 5})


@pytest.mark.parametrize("scenario", ["scheduled", "migrating", "hand_to_hand"])
def test_coroutines_keep_their_own_frames(tracer, flow, scenario):
    trace = tracer.play(flow, scenario)
    assert trace.endings("coroutine") == ["return"] * 3
    for self, coroutine in enumerate(trace.calls("coroutine")):
        turns = [(*call.args, call.ret) for call in coroutine.children]
        assert turns == [(self, turn, self * 100 + turn) for turn in range(8)]


@pytest.mark.parametrize("scenario", ["writable_code", "sealed_code"])
def test_generated_code_is_left_alone(tracer, build, scenario):
    trace = tracer.play(build("flow.c"), scenario)
    assert [(call.how, call.children) for call in trace.calls("tick")] == [("return", [])] * 10


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_exceptions_unwind_what_they_pass(tracer, build, compiler, level):
    trace = tracer.compare([], build("unwinding.cc", level, compiler=compiler))
    assert trace.endings("depot::fetch") == trace.endings("depot::order") == ["unwound", "return", "return"] * 10
    assert trace.endings("lib:qsort") == ["unwound"] * 30
    attempts = [(call.parent.label, call.ret) for call in trace.calls("depot::attempt")]
    assert attempts == [("func:main", shelf + 1 if shelf % 3 else -shelf) for shelf in range(30)]


def test_exceptions_with_no_symbol_to_give_them_away(tracer, build):
    trace = tracer.compare([], build("unwinding.cc", "-s", "-static-libstdc++", "-static-libgcc"))
    calls = trace.calls("lib:qsort")
    assert [(call.enter["depth"], call.how) for call in calls] == [(calls[0].enter["depth"], "unwound")] * 30


def test_rust(tracer, build):
    trace = tracer.compare([], build("layers.rs"))
    assert trace.endings("layers::probe_group") == ["return", "return", "return", "unwound"] * 3
    paths = [call.path[-3:] for call in trace.calls("sys:getpgid")]
    assert paths == [["func:layers::probe_group", "lib:getpgid", "sys:getpgid"]] * 9


def test_go_stacks_move_and_panic(tracer, build):
    trace = tracer.compare(["--func", "main.*", "-e", "trace=getpgid"], build("stacks.go"))
    assert trace.endings("main.descend") == ["return"] * 300
    assert [call.path.count("func:main.descend") for call in trace.calls("sys:getpgid")] == [50] * 6
    assert trace.endings("main.explode") == ["return", "unwound"] * 3
    assert trace.endings("main.contain") == ["return"] * 6


def test_go_with_its_whole_runtime_traced(cli, build):
    cli.compare(["-c"], build("stacks.go")).assert_counts({"func:main.descend": 300, "sys:getpgid": 6})
