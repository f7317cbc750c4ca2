"""The python layer, and Python frames in stacks. TRACER_PYTHONS lists the interpreters, separated by commas."""

import json
import os
import signal

import pytest

from harness import PROGRAMS
from processes import Process, run, tracer_of, wait_until

CALLS, CORNERS = PROGRAMS / "python_calls.py", PROGRAMS / "python_corners.py"
STACKS = PROGRAMS / "python_stacks.py"
ALONE = "--python", "--no-libcall", "--no-syscall"
SELECT = "--python", "-e", "getppid", "-e", "trace=getppid,getsid"


@pytest.fixture(params=os.environ.get("TRACER_PYTHONS", "/usr/bin/python3").split(","))
def python(request):
    return request.param, "-S"


def minor_version(python):
    return int(run(*python, "-c", "import sys; print(sys.version_info.minor)").stdout)


def ask(server, request=""):
    server.send(request + "\n")
    return server.read_line()


def check_work(work):
    def shape(call):
        inner = [shape(child) for child in call.children]
        return inner[0] if call.enter["layer"] == "lib" else [call.enter["name"], *inner]

    leaf = ["leaf", ["getppid"]]
    assert [shape(call) for call in work.children[:-1]] == [
        ["key", leaf], ["key", leaf], ["numbers"], ["numbers", leaf], ["numbers"], ["passes_on", ["fails"]],
        ["getsid"]]
    assert (work.children[-1].label, work.how) == ("python:fibonacci", "return")
    source = CALLS.read_text().split("\n")
    assert (work.enter["file"], source[work.enter["line"] - 1]) == (str(CALLS), "def work() -> None:")


def test_at_launch(tracer, python):
    trace = tracer.compare([*SELECT, "--filter", "python_calls.py:work"], *python, CALLS)
    check_work(trace.call("python:work"))
    assert trace.endings("python:fibonacci") == ["return"] * 465


def test_on_attach(tracer, python):
    server = Process(*python, CALLS, "serve")
    assert server.read_line() == "ready"
    live = tracer.attach(server.pid, *SELECT)
    assert [ask(server), ask(server)] == ["144", "144"]
    check_work(live.detach().calls("python:work")[0])
    assert ask(server) == "144"
    assert server.finish().status == 0


def test_attach_to_a_loop_that_never_leaves_the_interpreter(cli, python):
    spinner = Process(*python, CORNERS, "spin")
    assert spinner.read_line() == "ready"
    assert cli.trace(*ALONE, "--trigger", "one@finish", "-p", spinner.pid).calls("python:one")


def test_agrees_with_its_own_profiler(cli, python):
    script = PROGRAMS / "python_oracle.py"
    trace = cli.trace(*ALONE, "--filter", f"{script}:work", *python, script)
    calls = [f"{enter['depth']} {enter['name'].split('.')[-1]}" for enter in trace.of_kind("enter")
             if enter["file"] == str(script)]
    assert len(calls) > 50 and calls == run(*python, script, "profile").stdout.splitlines()


def test_hot_calls_are_all_counted(cli, python):
    trace = cli.trace(*ALONE, "-c", *python, CORNERS, "specialized")
    trace.assert_counts({f"python:{name}": 300
                         for name in ["one", "ones", "Invoice.__init__", "Invoice.total", "Invoice.__getitem__"]})


def test_nests_in_the_interpreter(cli, python):
    trace = cli.compare(["--python", "--func", "PyEval_EvalCode", "--filter", "python_calls.py:<module>",
                         "--filter", "PyEval_EvalCode"], *python, CALLS)
    assert trace.call("python:work").path == ["func:PyEval_EvalCode", "python:<module>", "python:work"]


def test_names_are_qualified(cli, python):
    def names(*patterns):
        trace = cli.trace(*ALONE, *(f"--filter={text}" for text in patterns), *python, CORNERS, "names")
        return [call.enter["name"] for call in trace.calls() if not call.parent]

    assert names("total", "python_corners.py:inner", "dumps") == [
        "Basket.total", "Basket.Line.total", "Basket.Line.total.<locals>.inner", "Invoice.total", "json.dumps"]
    assert names("python:Basket.total", "python_corners.py:inner.<locals>.<lambda>", "JSONEncoder.encode") == [
        "Basket.total", "Basket.Line.total.<locals>.inner.<locals>.<lambda>", "json.encoder.JSONEncoder.encode"]


def test_values(tracer, python):
    trace = tracer.trace(*ALONE, "--filter", "python_corners.py:values", *python, CORNERS, "values")
    echoes = trace.calls("python:echo")
    shown = ["None", "True", "False", "0", "-7", f"[{2**40}, {2**63}, {2**64 - 1}, <int>]", str(-2**63), "1.5", "2.0",
             '"text"', '""', 'b"\\1raw"', "[]", '[1, "a"]', "(1,)", "(1, (2, None))",
             "<int>", "<dict of 1>", "<set of 2>", "<Basket>", "[[<list of 1>]]", '"' + "x" * 32 + '"...']
    for calls in echoes[:23], echoes[-23:]:
        assert [call.texts[0] for call in calls[:-1]] == shown
        assert [call.leave["ret"]["text"] for call in calls[:-1]] == shown
        assert [calls[i].args[0] for i in (0, 4, 7, 13, 22)] == [None, -7, 1.5, [1, "a"], "caf\xe9 \u20ac \U0001f600"]
    assert {argument["name"]: argument["text"] for argument in trace.calls("python:mixed")[-1].leave["args"]} == {
        "first": "1", "second": '"b"', "flag": "True", "rest": "(3,)", "more": "<dict of 1>"}
    assert [(*call.texts, call.leave["ret"]["text"]) for call in trace.calls("python:counts")[-2:]] == [
        ("5", "5"), ("5", "None")]
    assert [call.leave["ret"]["text"] for call in trace.calls("python:fails", "python:divides")[-3:]] == [
        'raise KeyError("name")', "raise StopIteration()", 'raise ZeroDivisionError("division by zero")']


def test_values_in_filters_and_recordings(cli, python):
    assert cli.run("record", "-o", "trace", *ALONE, *python, CORNERS, "values").status == 0
    assert cli.run("replay", "--when", "echo:value==-7", "--filter", "echo", "trace").stdout.count("= -7") >= 1
    failures = cli.run("replay", "-Z", "--filter", "divides", "trace").stdout
    assert "python:divides(divisor=0)" in failures and "= raise ZeroDivisionError(" in failures
    counted = cli.trace(*ALONE, "-c", "--when", "echo:value==-7", *python, CORNERS, "values")
    counted.assert_counts({"python:echo": 20})


def test_deep_recursion_does_not_fail(tracer, python):
    if minor_version(python) < 11:
        pytest.skip("each call takes the C stack anyway")
    trace = tracer.compare([*ALONE, "-c"], *python, CORNERS, "deep")
    assert trace.stdout == "100000\n5000\n" and "recurses too deeply" in trace.messages
    trace.assert_counts({"python:one": 10})


def test_child_forked_in_deep_recursion_is_traced(tracer, python):
    if minor_version(python) < 11:
        pytest.skip("each call takes the C stack anyway")
    script = """if True:
        import posix, sys
        def descend(depth): return descend(depth - 1) if depth else posix.fork()
        def one(): pass
        sys.setrecursionlimit(10**6)
        if descend(100000): posix.wait()
        for _ in range(10): one()"""
    tracer.trace(*ALONE, "-f", "-c", *python, "-c", script).assert_counts({"python:one": 20})


def test_program_can_start_with_the_perf_trampoline(tracer, python):
    script = """if True:
        import os, sys
        def one(): pass
        assert sys.is_stack_trampoline_active()
        os.unlink(f"/tmp/perf-{os.getpid()}.map")
        for _ in range(10): one()
        sys.deactivate_stack_trampoline()"""
    if run(*python, "-Xperf", "-c", script).status:
        pytest.skip("this Python has no perf trampoline")
    tracer.compare([*ALONE, "-c"], *python, "-Xperf", "-c", script).assert_counts({"python:one": 10})


@pytest.mark.parametrize("ending", [None, signal.SIGSEGV, signal.SIGKILL])
def test_interpreter_is_restored(cli, python, ending):
    if minor_version(python) < 11:
        pytest.skip("nothing is changed")
    server = Process(*python, CORNERS, "serve")
    assert (server.read_line(), ask(server)) == ("ready", "False")
    live = cli.attach(server.pid, *ALONE, "--probes=jump")
    assert [ask(server), ask(server, "fork"), ask(server)] == ["True", "False", "True"]
    wait_until(lambda: open(f"/proc/{server.pid}/syscall").read().split()[1:2] == ["0x0"], "the next read")
    if ending:
        os.kill(tracer_of(server.pid), ending)
        live.finish()
    else:
        live.detach()
    assert ask(server) == "False"


def test_stack_has_python_frames_between_native_ones(cli, python):
    lines = {line.partition("# stack: ")[2]: number for number, line in enumerate(CORNERS.read_text().split("\n"), 1)}
    frames = cli.trace("-k", "-e", "trace=getppid", *python, CORNERS, "stack").call("sys:getppid").enter["backtrace"]
    ours = [(index, frame["function"], frame["line"]) for index, frame in enumerate(frames)
            if frame.get("file") == str(CORNERS)]
    assert [frame[1:] for frame in ours] == [
        ("marked", lines["innermost"]), ("sorts", lines["middle"]), ("stack", lines["outer"]),
        ("<module>", len(CORNERS.read_text().splitlines()))]
    assert ours[0][0] > 0 and ours[1][0] > ours[0][0] + 1
    assert "PyEval_EvalCode" in [frame.get("function") for frame in frames[ours[-1][0]:]]


def test_stacks_are_those_that_python_sees(tracer, python):
    trace = tracer.trace("-k", "-e", "getppid", "--no-syscall", *python, STACKS, "50")
    stacks = [[[frame["file"], frame["line"]] for frame in call.enter["backtrace"] if is_python(frame)]
              for call in trace.calls("lib:getppid")]
    assert stacks == json.loads(trace.stdout)


def is_python(frame):
    return frame.get("file", "").endswith((".py", ">"))


def test_stack_that_was_seen_before_takes_no_stop(cli, python):
    def stops(rounds):
        counts = cli.trace("--stats", "-k", "-e", "getppid", *python, STACKS, rounds).stops
        return counts.get("at traps", 0) + counts["on the slow path of jumps"]

    assert stops("1050") - stops("50") < 100


def test_names_are_bounded(cli):
    script = """if True:
        def known(): pass
        def late(): known()
        known()
        for number in range(9000):
            exec(known.__code__.replace(co_filename=f"{number:4000}"))
        late()"""
    trace = cli.trace(*ALONE, "--filter", "<other>", "/usr/bin/python3", "-Sc", script)
    assert "their names take more than 32 MiB" in trace.messages
    assert [call.path for call in trace.calls("python:known")] == [["python:<other>", "python:known"]]
    assert {call.how for call in trace.calls()} == {"return"}


def test_says_what_it_cannot_trace(cli, build):
    assert "found no CPython interpreter" in cli.trace("--python", "true").messages
    unknown = build("source_lines.c", "-Dmeasure=PyEval_EvalCode")
    assert "it is not one of CPython 3.9 to 3.14" in cli.trace("--python", unknown).messages


def test_warns_of_greenlets(cli, build):
    program = build("source_lines.c", "-Dmeasure=PyInit__greenlet")
    assert "has loaded greenlet" in cli.trace("--python", program).messages
    assert "greenlet" not in cli.trace(program).messages


def test_samples_and_leaks_have_python_frames(cli, python):
    script = """if True:
        import os, time
        def spin():
            end = time.process_time() + 0.3
            while time.process_time() < end:
                for _ in range(20000): pass
        def hoard(): return [bytes(2000) for _ in range(100)]
        kept = hoard()
        if len(os.sys.argv) > 1: spin()
        os._exit(0)"""
    rows = cli.trace("--sample", *python, "-c", script, "spin").of_kind("summary")
    assert [row["layer"] for row in rows if row["name"] == "spin" and row["total_ns"]] == ["python"]
    leaks = cli.trace("--leaks", *python, "-c", script).of_kind("leak")
    assert sum(leak["held"]["blocks"] for leak in leaks
               if "hoard" in [frame.get("function") for frame in leak["backtrace"]]) >= 100


def test_stacks_of_a_hang_and_a_crash(cli, python):
    script = """if True:
        import ctypes, sys, threading
        def idles(): threading.Event().wait()
        def holds(): ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)
        def crashes(): ctypes.string_at(0)
        if sys.argv[1:]: crashes()
        threading.Thread(target=idles, daemon=True).start()
        print("ready", flush=True)
        holds()"""
    server = Process(*python, "-c", script)
    assert server.read_line() == "ready"
    wait_until(lambda: open(f"/proc/{server.pid}/syscall").read().split()[1:2] == ["0x0"], "the read")
    threads = cli.trace("--stacks", "-p", server.pid).of_kind("stack")
    holder, = [thread for thread in threads if thread.get("remark") == "holds the GIL"]
    assert len(threads) == 2 and ("holds", 4) in [(at.get("function"), at.get("line")) for at in holder["backtrace"]]
    crash = cli.trace("-e", "trace=none", *python, "-c", script, "crash").of_kind("signal")[0]
    assert ("crashes", 5) in [(at.get("function"), at.get("line")) for at in crash["backtrace"]]
