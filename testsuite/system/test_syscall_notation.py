"""Syscalls read as they do in strace: in real programs, and in calls made for the purpose."""

import functools
import http.server
import re
import threading
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT
from processes import run
from processor import X86
from rehearsal import NOT_PRETENDED, NUMBERS, rehearsed, write_script
from strace_oracle import (assert_alike, both, both_natively, dialect_lines, is_current, out_of_place, strace_lines,
                           unmatched)

UTC = {"TZ": "UTC"}
SCRIPTS = [("syscalls_rehearsal.txt", []), ("syscalls_rehearsal_verbose.txt", ["-v"])]
# The calls whose arguments the scripts lay out as x86-64 does.
FOR_X86 = re.compile(r"O_LARGEFILE|O_TMPFILE|st_mode=|tls=|PTRACE_GETREGS\b|AUDIT_ARCH_X86_64|data=0xabc|sem_otime")


def assert_agreement(name, our_lines, their_lines):
    """Run with -s to see the figures. Timing can reorder a run's own lines, so order is held to a lower bar."""
    strays = out_of_place(our_lines, their_lines)
    in_order, anywhere = (
        1 - max(extra / len(our_lines), missing / len(their_lines))
        for extra, missing in ([sum(line[0] == side for line in strays) for side in "<>"],
                               [len(unmatched(our_lines, their_lines)), len(unmatched(their_lines, our_lines))]))
    report = "\n".join([f"{name}: of {len(their_lines)} lines, {in_order:.2%} in order, {anywhere:.2%} in any",
                        *strays])
    print(report)
    assert len(their_lines) > 100 and anywhere >= 0.99 and in_order >= 0.9, report


@pytest.fixture
def tree():
    assert run("cp", "-r", "--no-preserve=mode", ROOT / "src", "tree").status == 0  # The source may be read-only.
    return "tree"


def test_ls(tree):
    assert_agreement("ls", *both("ls", "-lR", tree))


def test_make():
    Path("project").mkdir()
    Path("project/main.c").write_text("#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n")
    masks = [(r"/cc\w{6}\.", "/ccRANDOM.")]
    assert_agreement("make", *both("sh", "-c", "make -C project main && rm project/main", masks=masks))


def test_git(tree):
    git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "safe.directory=*"]
    for arguments in ["init"], ["add", "."], ["commit", "-m", "All"]:
        assert run(*git, *arguments).status == 0
    Path(tree, "cli/main.c").write_text("changed\n")
    script = '"$@" --no-optional-locks status && "$@" log --stat'
    assert_agreement("git", *both("sh", "-c", script, "sh", *git))


def test_tar(tree):
    command = ["sh", "-c", f"tar -cf all.tar {tree} && mkdir out && tar -C out -xf all.tar && rm -r out all.tar"]
    assert_agreement("tar", *both(*command))


def test_python():
    script = "import asyncio, json, sqlite3, subprocess; subprocess.run('true'); asyncio.run(asyncio.sleep(0))"
    command = ["python3", "-I", "-B", "-c", script]
    assert_agreement("python3", *both(*command))


def test_curl():
    Path("page").write_text("A line of the page.\n" * 100)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        # The buffer makes the answer arrive whole, so that curl reads it in the same steps each time.
        server.RequestHandlerClass = type("Buffered", (server.RequestHandlerClass,), {"wbufsize": -1})
        threading.Thread(target=functools.partial(server.serve_forever, 0.01), daemon=True).start()
        command = ["curl", "-q", "-s", "--noproxy", "*", f"http://127.0.0.1:{server.server_port}/page"]
        masks = [(r"^(poll\(.*), \d+\) =", r"\1, TIMEOUT) =")]
        lines = both(*command, masks=masks)
        server.shutdown()
    assert any(line.startswith("recvfrom(") and "200 OK" in line for line in lines[0])
    assert_agreement("curl", *lines)


def test_server():
    Path("page").write_text("A line of the page.\n" * 100)
    script = """if True:
        import http.server, socket
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        for name in [b"page", b"missing"] * 25:
            with socket.create_connection(server.server_address) as client:
                client.sendall(b"GET /%s HTTP/1.0\\r\\n\\r\\n" % name)
                server.handle_request()
                client.recv(9999, socket.MSG_WAITALL)"""
    lines = both("python3", "-IBc", script, masks=[(r"\[\d\d/\w+/\d{4} [\d:]+", "[DATE")])
    assert sum(line.startswith("accept4(") for line in lines[0]) == 50
    assert_agreement("server", *lines)


def test_redis():
    server = "redis-server --port 0 --unixsocket redis.sock --save '' --hz 1"
    clients = "for words in '-r 300 incr counter' 'shutdown nosave'; do redis-cli -s redis.sock $words; done"
    command = ["sh", "-c", f"{server} | {{ grep -qi 'ready to accept' && {clients}; }}"]
    masks = [(r"^(epoll_p?wait\(.*?), \d+(, NULL, 8)?\) =", r"\1, TIMEOUT) ="), (r'"\d+:[CM] .*', "LOG"),
             (r'"\d+ \(redis-server\).*', "STATUS"), (r'"[0-9a-f]{12}-.*', "MAPS"),
             (r'^read\(3, ".*\\[23]\d\d.*, 4096\) = 4096', "RANDOM")]
    lines = both(*command, masks=masks)
    assert any(r'":300\r\n"' in line for line in lines[0])
    assert_agreement("redis", *lines)


def test_real_results(tracer, build):
    program = build("syscalls_live.c")
    our_lines, their_lines = both_natively(tracer, program)
    assert len(their_lines) > 100
    assert_alike(our_lines, their_lines)


def test_real_results_in_the_dialect(build):
    assert not out_of_place(*both(build("syscalls_live.c")))


def read_script(name):
    """Each call, whether only a current strace prints its line, and the line."""
    cases = re.findall(r"^(\w.*)\n  ([ 7]) (.*)$", (PROGRAMS / name).read_text(), re.M)
    return [case for case in cases if X86 or case[0].partition("(")[0] in NUMBERS and not FOR_X86.search(case[2])]


def rehearse(lines_of, build, calls, options=()):
    lines, _ = lines_of(*options, build("syscalls_rehearsal.c"), write_script(calls), env=UTC)
    return [line.removesuffix(" = 0") for line in rehearsed(lines, calls)]


@pytest.mark.parametrize("name, options", SCRIPTS)
def test_rehearsed_calls(build, name, options):
    calls, _, expected = zip(*read_script(name))
    assert_alike(rehearse(dialect_lines, build, calls, options), expected)


@pytest.mark.parametrize("name, options", SCRIPTS)
def test_rehearsed_lines_are_those_of_strace(build, name, options):
    calls, _, expected = zip(*(case for case in read_script(name) if is_current() or case[1] != "7"))
    assert_alike(expected, rehearse(strace_lines, build, calls, options))


# These cannot really succeed with such arguments, or depend on the call before them.
UNREAL = set("""adjtimex bpf clock_adjtime getcwd getdents getdents64 lsm_list_modules restart_syscall
    rt_sigreturn""".split())

# With CLONE_UNTRACED the tracer lets go, and it names only the real sizes of huge pages.
NOT_WITH_EVERY_BIT = {"clone", "shmget"}
GAINED_FLAGS = set("""dup3 execveat fallocate fanotify_init fanotify_mark io_uring_enter io_uring_register
    kexec_file_load memfd_create mmap move_mount mq_open open openat pidfd_open pipe2 preadv2 pwritev2 recvfrom
    recvmmsg recvmsg remap_file_pages seccomp sendmmsg sendmsg sendto statx""".split())
GAINED_FLAGS |= set() if X86 else {"mprotect", "pkey_mprotect"}

# These have gained flags or changed notation since strace 6.1, or are newer than it.
CHANGED = {name for name, number in NUMBERS.items() if number > 450} | set("""fsmount kexec_load landlock_add_rule
    landlock_create_ruleset name_to_handle_at open_tree pidfd_send_signal pkey_alloc reboot rseq sched_getattr
    sched_setattr set_tid_address mount_setattr open_by_handle_at""".split())


@pytest.mark.parametrize("arguments, option", [
    ("0, 0, 0, 0, 0, 0", "-y"), ("1, 2, 3, 4, 5, 6", "-y"), ("-1, -1, -1, -1, -1, -1", "-y"),
    ("1, 2, 3, 4, 5, 6", "--raw=all")])
def test_every_syscall(build, arguments, option):
    """-y also shows which arguments and results are descriptors, and --raw how many arguments there are."""
    names = set(NUMBERS) - NOT_PRETENDED - UNREAL - (set() if is_current() else CHANGED)
    if "-1" in arguments:
        names -= NOT_WITH_EVERY_BIT | (set() if is_current() else GAINED_FLAGS)
    calls = [f"{name}({arguments})" for name in sorted(names)]
    our_lines, their_lines = (
        [re.sub(r"<[^>]*>(\(deleted\))?", "<PATH>", line) for line in rehearse(lines_of, build, calls, [option])]
        for lines_of in (dialect_lines, strace_lines))
    assert_alike(our_lines, their_lines)
