"""Runs a command under ltrace and under its stand-in, and compares the lines for which ltrace has a prototype.

The stand-in follows ltrace 0.7.3, and FROM_0_7_91 rewrites the lines of the later release.
"""

import functools
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import TRACER
from processes import run
from processor import X86
from strace_oracle import rewrite

CONFIGS = [Path("/etc/ltrace.conf"), *Path("/usr/share/ltrace").glob("lib[cm].so.conf")]
NAME = re.compile(r" *(?:<\.\.\. (\w+) resumed>|(?:\S+?->)?(\w+)(?:@\S+?)?\()")

FROM_0_7_91 = [
    (r"\b(\w+)@SYS\(", r"SYS_\1("),
    # Its prototypes of the fortified printf family take a room of -1 for a length, and it then garbles the line.
    (r"(?m)^.*\( <no return \.\.\.>\nerror: maximum array length seems negative\n.*\n", ""),
    # Its summary counts the calls in which the program ends.
    (r"(?s)^(% time.*?)(\d+) total$", lambda match: without_exits(match[1], int(match[2]))),
]

# Applied to the lines of both tools, where one notation cannot be turned into the other.
ALIKE_IN_0_7_91 = [
    (r"\b0b([01]+)\b", lambda match: hex(int(match[1], 2))),  # We too read its prototypes, where they ask for that.
    (r"(?<=[\[{]) | (?=[\]}])", ""),
    (r"\bnil\b", "0"),  # It shows a null address as a null pointer.
    (r'(printf\(.*"[^"%]*%[^"]*"\.\.\.), .*\)', r"\1)"),  # It reads a format only as far as -s shows it.
]


@functools.cache
def is_0_7_3():
    return "0.7.3" in run("ltrace", "-V").stdout


def without_exits(rows, total):
    rows, count = re.subn(r"(?m)^.* 1 (_exit|exit_group)\n", "", rows)
    return rows + f"{total - count:{len(str(total))}} total"


def prototyped():
    text = "".join(path.read_text() for path in CONFIGS)
    return set(re.findall(r"^(?!typedef|[;#])\S+ +\*?(\w+) *\(", text, re.MULTILINE))


def masked(text):
    """The lines, with no addresses, process IDs or times, and so with no padding before their results."""
    text = re.sub(r"^\d+(?= )|(?<=kill\()\d+", "PID", text, flags=re.MULTILINE)
    text = re.sub(r"(?m)(\b(getp?pid|fork|wait|waitpid)\b.* = )[1-9]\d*", r"\1PID", text)
    text = re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", text)
    text = re.sub(r'(?<=ADDRESS, )".*\\177\\0.*"', '"BYTES WITH AN ADDRESS"', text)
    text = re.sub(r"\b\d{10}\b|\d\d:\d\d:\d\d(\.\d{6})?|(?<=<)\d+\.\d{6}(?=>)", "TIME", text)
    return re.sub(r"\) +=", ") =", text).splitlines()


def whole_calls(text):
    """Joins the halves of each split call, since scheduling decides where another thread's line falls."""
    pending, lines = defaultdict(list), []
    for line in text.splitlines():
        thread, rest = re.match(r"(\d+ )?(.*)", line).groups("")
        resumed = re.match(r"<\.\.\. (\w+) resumed> (.*)", rest)
        if resumed and pending[thread, resumed[1]]:
            lines[pending[thread, resumed[1]].pop()] += resumed[2]
        elif (start := re.match(r"(.*) <(unfinished|no return) \.\.\.>$", rest)) and (name := NAME.match(rest)):
            pending[thread, name[2]].append(len(lines))
            lines.append(thread + start[1])
        else:
            lines.append(line)
    return "\n".join(lines)


def both(*arguments, **options):
    """The text that ltrace writes, and ours. Addresses turn up inside strings, so none is left to chance."""
    if not X86 and not shutil.which("ltrace"):
        pytest.skip("Debian has no ltrace for this processor")
    texts = []
    for tool in ["ltrace"], [TRACER, "--as=ltrace"]:
        run("setarch", "-R", *tool, "-o", "lines", *arguments, **options)
        texts.append(Path("lines").read_text(errors="replace"))
    if is_0_7_3():
        return texts
    return [rewrite(texts[0], FROM_0_7_91 + ALIKE_IN_0_7_91), rewrite(texts[1], ALIKE_IN_0_7_91)]


def agreement(theirs, ours):
    """How many of ltrace's lines count, and those of them that we lack."""
    known = prototyped()

    def counted(text):
        lines = (line.removeprefix("PID ") for line in masked(text))
        return Counter(line for line in lines if not (name := NAME.match(line)) or (name[1] or name[2]) in known)

    expected = counted(theirs)
    return expected.total(), expected - counted(ours)
