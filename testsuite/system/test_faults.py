"""Each of the tracer's own failures is one line that names the cause, with the documented status."""

import os
import signal
from pathlib import Path

import pytest

from processes import Process, run, tracer_of
from service import Service

NO_SUCH_PID = int(Path("/proc/sys/kernel/pid_max").read_text())


def assert_fails(result, status, *words):
    assert (result.status, result.stdout) == (status, ""), result
    [line] = result.stderr.splitlines()
    assert line.startswith("tracer: ") and all(str(word) in line for word in words), line


def make_file(content, mode=0o755):
    Path("given").write_bytes(content)
    Path("given").chmod(mode)
    return "./given"


@pytest.mark.parametrize("name", ["no-such-program", "./no/such/program"])
def test_missing_program(cli, name):
    assert_fails(cli.run(name), 127, name)


def test_file_that_is_not_executable(cli, build):
    assert_fails(cli.run(make_file(build("layers.c").read_bytes(), 0o644)), 126, "./given", "chmod")


def test_directory(cli):
    os.mkdir("folder")
    assert_fails(cli.run("./folder"), 126, "./folder", "directory")


def test_file_that_is_not_a_program(cli):
    assert_fails(cli.run(make_file(b"\0\1\2\3" * 100)), 126, "./given")


def test_truncated_program(cli, build):
    assert_fails(cli.run(make_file(build("layers.c").read_bytes()[:100])), 126, "./given")


def test_missing_interpreter(cli):
    assert_fails(cli.run(make_file(b"#!/no/such/shell\n")), 127, "./given", "interpreter")


def test_missing_loader(cli, build):
    assert_fails(cli.run(build("layers.c", "-Wl,--dynamic-linker=/no/such/loader")), 127, "layers", "interpreter")


def test_damaged_section_table_does_not_stop_a_program_that_runs(cli, build):
    image = bytearray(build("layers.c").read_bytes())
    table = int.from_bytes(image[0x28:0x30], "little")
    image[table:] = b"\xfe" * (len(image) - table)
    cli.compare([], make_file(image)).assert_counts({"sys:getpgid": 6})


@pytest.mark.parametrize(
    "option, value",
    [("-x", "/(/"), ("-e", "/[/"), ("--func", "/(/"), ("-e", "trace=opne"), ("-p", "abc"), ("-p", "0"), ("-p", "-3"),
     ("-p", "99999999999999999999"), ("--probes", "magic"), ("--duration", "soon")],
)
def test_bad_value_starts_nothing(cli, option, value):
    assert_fails(cli.run(option, value, "touch", "started"), 2, value.removeprefix("trace=").strip("/"))
    assert not os.path.exists("started")


def test_unknown_user(cli):
    result = cli.run("-u", "no-such-user", "true")
    assert result.status in (1, 2)
    assert_fails(result, result.status, "no-such-user")


def test_unwritable_output_starts_nothing(cli):
    assert_fails(cli.run("-o", "no/such/folder", "touch", "started"), 1, "no/such/folder")
    assert not os.path.exists("started")


def test_full_disk_lets_a_launched_program_finish(cli, build):
    program = build("layers.c")
    tracer = cli.start("-o", "/dev/full", program)
    result = tracer.finish()
    assert (result.status, result.stdout) == (1, run(program).stdout)
    assert "No space left" in result.stderr


def test_no_such_process(cli):
    assert_fails(cli.run("-p", NO_SUCH_PID), 1, NO_SUCH_PID)


def test_zombie_process(cli):
    zombie = Process("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert_fails(cli.run("-p", zombie.pid), 1, zombie.pid)


def test_one_refusal_leaves_the_others_alone(cli, build):
    target, taken = (Service(build("service.c"), "idle") for _ in range(2))
    cli.attach(taken.pid)
    assert_fails(cli.run("-o", "out", "-p", target.pid, "-p", taken.pid), 1, taken.pid)
    target.assert_unharmed()


def test_process_that_already_has_a_tracer(cli, build):
    target = Service(build("service.c"), "idle")
    first = cli.attach(target.pid)
    assert_fails(cli.run("-p", target.pid), 1, target.pid, tracer_of(target.pid))
    first.end(signal.SIGINT)
    target.assert_unharmed()


WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else []


def test_attach_without_the_capability(cli, build):
    target = Process(build("confined.c"), "undumpable")
    assert target.read_line() == "ready"
    assert_fails(run(*WITHOUT_CAPABILITIES, *cli.argv("-p", target.pid)), 1, target.pid, "CAP_SYS_PTRACE")


def test_program_is_traced_without_any_capability(tracer, build):
    result = run(*WITHOUT_CAPABILITIES, *tracer.argv("-o", "-", build("layers.c")))
    assert (result.status, result.stdout.count("decode("), result.stderr) == (0, 24, "")


def test_setuid_program_that_loses_its_privilege(cli, build):
    program = make_file(build("layers.c").read_bytes())
    if os.geteuid() == 0:
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
    else:
        program = "/usr/bin/mount"
    result = run(*WITHOUT_CAPABILITIES, *cli.argv("-o", "out", program, "--version"))
    assert result.status == 0 and "setuid" in result.stderr
