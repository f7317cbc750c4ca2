"""Libraries that are loaded unseen, before an attach or with nothing of the loader's selected."""

import os
import re
import signal

import pytest

from harness import Tracer
from processes import Process, state_of, wait_until

UNWATCHED = ["--no-syscall"]
WATCHED = []


def library(build, name, *flags):
    return build("loading.c", "-shared", "-fPIC", f'-DLIBRARY="{name}"', f"-Wl,-soname,lib{name}.so", *flags,
                 name=f"lib{name}.so")


def program_with(build, libraries, *flags):
    paths = [f"-Wl,-rpath,{path.parent}" for path in libraries]
    return build("loading.c", "-rdynamic", "-Wl,-z,lazy,--no-as-needed", *libraries, *paths, *flags)


@pytest.fixture
def program(build):
    return program_with(build, [library(build, "first", "-DPROVIDES")])


def calls_in(trace):
    return [(event["layer"], event["name"], event.get("module")) for event in trace.events
            if event["event"] == "enter" and event["layer"] != "sys"]


def test_more_libraries_take_no_more_stops(build, program):
    def count_stops(path):
        result = Tracer().run("--stats", "-o", "trace.txt", "--func", "MAIN:main", path)
        assert result.status == 0, result
        return int(re.search(r"(\d+) stops", result.stderr)[1])

    more = program_with(build, [library(build, "first", "-DPROVIDES"), *(library(build, name) for name in "abcdef")])
    assert count_stops(more) <= count_stops(program)


def test_a_constructors_calls_are_seen(tracer, program):
    assert [call.args for call in tracer.compare(UNWATCHED, program).calls("greet")] == [["first"], ["first"]]


def test_a_resolver_in_the_program_is_traced_as_ever(tracer, build):
    program = program_with(build, [library(build, "first", "-DPROVIDES")], "-DRESOLVER")
    calls = calls_in(tracer.compare(UNWATCHED, program))
    assert calls == calls_in(tracer.compare(WATCHED, program))
    assert ("lib", "provider", "libfirst.so") in calls


def test_a_librarys_resolver_may_call_the_program(tracer, build):
    program = program_with(build, [library(build, "asking", "-DASKS")], "-DADVISES", "-Wl,-z,now")
    assert [call.ret for call in tracer.compare(UNWATCHED, program).calls("advise")] == [1]


@pytest.fixture
def rivals(build):
    """A large alignment leaves a hole above the first library, where the second then fits."""
    first = library(build, "large", "-DPROVIDES", "-DSPACE=3000000", "-Wl,-z,max-page-size=0x4000000")
    return program_with(build, [first, library(build, "small", "-DPROVIDES")])


def test_an_import_is_the_first_librarys_wherever_the_later_one_lies(tracer, rivals):
    assert ("lib", "provider", "liblarge.so") in calls_in(tracer.compare(UNWATCHED, rivals))


def test_an_attach_finds_the_order_of_the_libraries_too(tracer, rivals):
    target = Process(rivals, "wait")
    assert [target.read_line() for _ in range(2)] == ["small", "large"]
    live = tracer.attach(target.pid)
    target.send("\n")
    assert target.finish().status == 0
    assert ("lib", "provider", "liblarge.so") in calls_in(live.end())


def test_what_an_audit_module_does_to_signals_stays(tracer, build, program):
    audit = build("loading.c", "-shared", "-fPIC", "-DAUDIT", name="audit.so")
    trace = tracer.trace(*UNWATCHED, "-E", f"LD_AUDIT={audit}", program)
    assert (trace.status, trace.stdout) == (0, "first\nfirst\ncaught 1, blocked 1\n")


def test_a_missing_library_ends_the_program_as_it_would(tracer, build):
    program = build("loading.c", "-rdynamic", library(build, "first", "-DPROVIDES"))
    assert tracer.compare(UNWATCHED, program).status == 127


def test_a_loader_that_waits_is_let_go_clean(tracer, program):
    os.mkfifo("slow.so")
    live = tracer.watch(*UNWATCHED, "--duration", "0.3", "-E", f"LD_PRELOAD={os.getcwd()}/slow.so", program)
    live.wait_for("detach")
    with open("slow.so", "w"):
        pass
    trace = live.end()
    assert (trace.status, trace.stdout) == (0, "first\nfirst\ncaught 0, blocked 0\n")


def test_a_signal_to_a_waiting_loader_loses_no_later_call(tracer, program):
    os.mkfifo("slow.so")
    live = tracer.watch(*UNWATCHED, "-E", f"LD_PRELOAD={os.getcwd()}/slow.so", program)
    pid = live.wait_for("module", module="loading")["pid"]
    wait_until(lambda: state_of(pid) == "S", "the loader's wait")
    os.kill(pid, signal.SIGWINCH)
    live.wait_for("signal")
    with open("slow.so", "w"):
        pass
    assert [call.args for call in live.end().calls("greet")] == [["first"], ["first"]]


def test_an_audit_module_that_the_program_names_is_watched_too(tracer, build):
    audit = build("loading.c", "-shared", "-fPIC", "-DAUDIT", name="audit.so")
    program = program_with(build, [library(build, "first", "-DPROVIDES")], f"-Wl,--audit,{audit}")
    assert tracer.compare(UNWATCHED, program).stdout == "first\nfirst\ncaught 1, blocked 1\n"


def test_the_loader_takes_one_stop(build, program):
    log = Tracer().run("--debug", "-o", "trace.txt", "--func", "MAIN:main", program).stderr
    loading = log[log.index("module loading"):log.index("start of the program")]
    assert re.findall(r"stop: (.*)", loading) == ["signal SIGTRAP"]
