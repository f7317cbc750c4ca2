"""A running process for tests to attach to, which must be just as it was once the tracer has gone."""

import os
import zlib
from pathlib import Path

from processes import Process, status_of, threads_of, tracer_of, wait_until


def live_thread(pid):
    """A zombie leader shows no memory or descriptors. The next oldest thread lasts, and is listed next."""
    return pid if status_of(pid)["State"][0] != "Z" else int(os.listdir(f"/proc/{pid}/task")[1])


def mappings_of(pid):
    """Rows of start, end, permissions and path."""
    for line in Path(f"/proc/{live_thread(pid)}/maps").read_text().splitlines():
        span, permissions, _, _, _, *path = line.split(maxsplit=5)
        yield *(int(address, 16) for address in span.split("-")), permissions, "".join(path)


def code_of(pid):
    """A checksum of each executable mapping."""
    with open(f"/proc/{live_thread(pid)}/mem", "rb", buffering=0) as memory:
        return {
            (start, path.removesuffix(" (deleted)")): zlib.crc32(os.pread(memory.fileno(), end - start, start))
            for start, end, permissions, path in mappings_of(pid)
            if "x" in permissions and path != "[vsyscall]"
        }


def changed_code(pid, before):
    now = code_of(pid)
    return [mapping for mapping, checksum in before.items() if now.get(mapping) != checksum]


def wait_for_release(pid):
    wait_until(lambda: not any(map(tracer_of, threads_of(pid))), "the tracer to let go")


class Service(Process):
    """A scenario of service.c."""

    def __init__(self, program, scenario, *arguments):
        super().__init__(program, scenario, *arguments)
        self.await_ready()

    def await_ready(self):
        assert self.read_line() == "ready"
        self.code = code_of(self.pid)
        self.state = self.lasting_state()

    def lasting_state(self):
        thread = live_thread(self.pid)
        status = status_of(thread)
        signals = {name: status[name] for name in ("SigBlk", "SigCgt", "SigIgn", "SigPnd", "Seccomp", "Cpus_allowed")}
        return signals, sorted(os.listdir(f"/proc/{thread}/fd"))

    def command(self, letters):
        for letter in letters:
            self.send(letter)
            assert self.read_line() == "ok"

    def assert_unharmed(self):
        wait_for_release(self.pid)
        self.command("s")
        assert changed_code(self.pid, self.code) == []
        assert self.lasting_state() == self.state
        result = self.finish()
        assert (result.status, result.stdout) == (0, "")
