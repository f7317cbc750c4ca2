"""Runs a command under the tracer and under strace, and brings both outputs to lines that can be compared.

STRACE names the strace to use. Where its versions differ the tracer follows 7.2, and older_notation rewrites the
tracer's lines for an older one.
"""

import functools
import itertools
import os
import re
from pathlib import Path

from harness import TRACER
from processes import run
from processor import X86

STRACE = os.environ.get("STRACE", "strace")
DIALECT = [TRACER, "--as=strace"]
SERIAL = itertools.count()

# What differs between two runs of one program.
MASKS = [
    (r"\b0x[0-9a-f]{6,12}\b", "ADDRESS"),
    (r"\b(tv_sec|tv_nsec|tv_usec|si_utime|si_stime|tms_\w+|cpu_id\w*|mm_cid)=\d+( /\* [\d.]+ s \*/)?", r"\1=N"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+[-+]\d{4}", "DATE"),
    (r'^getrandom\("[^"]*"', "getrandom(RANDOM"),
    (r"^(sysinfo)\(.*\)", r"\1(LOAD)"),
    (r"^((?:times?|getppid)\(.*\) = )\d+", r"\1N"),
    (r"\b(f_bfree|f_bavail|f_ffree)=\d+", r"\1=N"),
    (r"^(rt_sigreturn\(.*\)) = .*", r"\1"),  # its result is whatever register the signal found
    (r"u64=\d{15}", "u64=ADDRESS"),
    (r"htons\(\d{5}\)", "htons(PORT)"),
]


def old_epoll_data(match):
    data = int(match[1], 0)
    return f"data={{u32={data & 0xffffffff}, u64={data}}}}}"


AS_BEFORE_6_13 = [(r"(?<=, )data=(0|0x[0-9a-f]+)\}", old_epoll_data)]
AS_BEFORE_7 = [
    (r"^rseq\(\{.*\}, (\d+),", lambda match: f"rseq(0x100000, {int(match[1]):#x},"),
    (r"^(sendfile\(.*)\[(\d+) => (\d+)\]", r"\1[\2] => [\3]"),
    (r"^(sched_[gs]etparam|sched_setscheduler)(.*)\{sched_priority=(-?\d+)\}", r"\1\2[\3]"),
]


@functools.cache
def version():
    return tuple(map(int, re.search(r"version (\d+)\.(\d+)", run(STRACE, "-V").stdout).groups()))


def is_current():
    """Whether this strace is as new as the one whose notation the tracer follows."""
    return version() >= (7, 2)


def older_notation():
    return ([] if is_current() else AS_BEFORE_7) + (AS_BEFORE_6_13 if version() < (6, 13) else [])


def rewrite(line, rules):
    for pattern, replacement in rules:
        line = re.sub(pattern, replacement, line)
    return line


def line_of(call):
    """A call in strace's form, but for the description of its errno."""
    result = "?"
    if call.how == "return":
        error = call.leave.get("errno")
        result = call.leave["ret"]["text"] + (f" {error}" if error else "")
    return f"{call.enter['name']}({', '.join(call.texts)}) = {result}"


def by_birth(ids):
    """Thread ids wrap around, so the oldest of a run is the one that all the others follow most closely."""
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    oldest = min(ids, key=lambda first: max((tid - first) % limit for tid in ids), default=0)
    return sorted(ids, key=lambda tid: (tid - oldest) % limit)


def lines_by_thread(tool, *arguments, **options):
    """The lines of each thread in turn, and the threads' ids."""
    prefix = f"strace-{next(SERIAL)}"
    result = run(*tool, "-ff", "-a0", "-qq", "-o", Path(prefix).resolve(), *arguments, **options)
    files = {int(path.suffix[1:]): path for path in Path().glob(prefix + ".*")}
    assert files, result.stderr
    return [line for tid in by_birth(files) for line in files[tid].read_text().splitlines()], list(files)


strace_lines = functools.partial(lines_by_thread, [STRACE])
dialect_lines = functools.partial(lines_by_thread, DIALECT)


def calls_alone(lines):
    """As much of strace's lines as tracer_lines has."""
    return [re.sub(r"( = \S+ E\w+) \(.*\)$", r"\1", line) for line in lines if not line.startswith(("---", "+++"))]


def tracer_lines(tracer, *arguments, **options):
    """As strace_lines, from the tracer's own JSON."""
    calls = tracer.trace("-f", "-e", "trace=all", *arguments, **options).calls()
    ids = {call.enter["tid"] for call in calls}
    order = by_birth(ids)
    calls.sort(key=lambda call: order.index(call.enter["tid"]))
    return [line_of(call) for call in calls], ids


def may_trim(line):
    """AArch64's loader trims each library's mapping to a boundary of 64 KB, by an amount left to chance."""
    return not X86 and line.startswith("munmap(")


def both(*arguments, masks=(), lines_of=dialect_lines):
    """The masked lines of a run under the tracer, and of one under strace."""
    our_lines, our_ids = lines_of(*arguments)
    their_lines, their_ids = strace_lines(*arguments)
    our_lines = [rewrite(line, older_notation()) for line in our_lines]
    # Any number can happen to be a thread's id, so the ids of each run are hidden in both.
    masks = [*masks, *MASKS, (rf"\b({'|'.join(map(str, {*our_ids, *their_ids}))})\b", "PID")]
    return tuple([rewrite(line, masks) for line in lines if not may_trim(line)] for lines in (our_lines, their_lines))


def both_natively(tracer, *arguments, masks=()):
    """As both, for the tracer's own options and events."""
    our_lines, their_lines = both(*arguments, masks=masks, lines_of=functools.partial(tracer_lines, tracer))
    return our_lines, calls_alone(their_lines)


def unmatched(lines, others):
    """The lines that the other run has nowhere. Order and number are left aside, since threads vary them."""
    known = set(others)
    return [line for line in lines if line not in known]


def out_of_place(our_lines, their_lines):
    """The lines that diff finds in only one run, as "< ours" and "> theirs"."""
    Path("ours").write_text("".join(f"{line}\n" for line in our_lines))
    Path("theirs").write_text("".join(f"{line}\n" for line in their_lines))
    return [line for line in run("diff", "--minimal", "ours", "theirs").stdout.splitlines() if line[0] in "<>"]


def differences(our_lines, their_lines):
    return "\n".join([*(f"+ {line}" for line in unmatched(our_lines, their_lines)),
                      *(f"- {line}" for line in unmatched(their_lines, our_lines))])


def assert_alike(our_lines, their_lines):
    assert our_lines and set(our_lines) == set(their_lines), "\n" + differences(our_lines, their_lines)
