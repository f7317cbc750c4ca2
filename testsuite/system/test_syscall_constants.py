"""The shipped syscall numbers and constants are those of the system's headers, where those have them."""

import re
from pathlib import Path

from harness import ROOT
from processes import run
from processor import MACHINE, X86
from rehearsal import NUMBERS

# Each group is compiled by itself, since the kernel's headers and the C library's clash.
HEADER_GROUPS = [
    """linux/fcntl linux/stat linux/fs linux/mman linux/sched linux/wait linux/resource linux/signal linux/time
    linux/timex linux/poll linux/eventpoll linux/futex linux/in linux/in6 linux/tcp linux/udp linux/netlink
    linux/if_packet linux/if_ether linux/sockios asm/socket linux/sem linux/shm linux/msg linux/prctl
    linux/capability linux/securebits linux/seccomp linux/audit linux/ptrace linux/keyctl linux/magic linux/falloc
    linux/fadvise linux/xattr linux/inotify linux/fanotify linux/mempolicy linux/membarrier linux/memfd linux/io_uring
    linux/aio_abi linux/landlock linux/openat2 linux/personality linux/reboot linux/kexec linux/module linux/quota
    linux/dqblk_xfs linux/perf_event linux/bpf linux/kcmp linux/ioprio linux/random linux/rseq asm/termios linux/tty
    linux/fiemap linux/nsfs linux/loop linux/userfaultfd linux/close_range linux/elf linux/fsverity linux/if_alg
    linux/tls""" + " asm/prctl" * X86,
    """sys/socket sys/stat sys/statvfs sys/eventfd sys/signalfd sys/timerfd sys/swap sys/mount dirent unistd net/if
    net/if_arp linux/vm_sockets""",
]

# The kernel defines these for 32-bit programs alone, and the C library lends their names to other numbers.
ONLY_32_BIT = {"F_GETLK64", "F_SETLK64", "F_SETLKW64"}


def shipped_text():
    """The files that serve this machine. One in its folder stands in for its namesake, unless it imports that."""
    own = {path.stem: path.read_text() for path in ROOT.glob(f"etc/{MACHINE}/linux-*.conf")}
    shared = {path.stem: path.read_text() for path in ROOT.glob("etc/linux-*.conf")
              if not path.stem.endswith("-names")}  # These are made from newer headers.
    unused = {name for name in own if f'"{name}"' not in own[name]}
    return "".join([*own.values(), *(text for name, text in shared.items() if name not in unused)])


def shipped_constants():
    text = shipped_text()
    pairs = re.findall(r"(?<![\w\"])([A-Z_]\w+)=(-?\d\w*)(?=[,)])", text)
    return {(name, int(value, 8 if re.match(r"0\d", value) else 0)) for name, value in pairs}


def header_values(headers, names):
    """The value of each name that the headers define as a number."""
    includes = "#define _GNU_SOURCE\n#include <stddef.h>\n" + "".join(f"#include <{name}.h>\n" for name in headers)
    words = set(re.findall(r"\w+", run("gcc", "-E", "-dD", "-P", "-xc", "-", input=includes).stdout))
    known = sorted(set(names) & words)
    Path("values.c").write_text(includes + "int printf(const char *, ...);\nint main(void) {\n" + "".join(
        f'printf("%ld\\n", (long)({name}));\n' for name in known) + "}\n")
    built = run("gcc", "values.c", "-o", "values")
    assert built.status == 0, built.stderr
    return dict(zip(known, map(int, run("./values").stdout.split())))


def test_constants():
    constants, checked = shipped_constants(), set()
    for group in HEADER_GROUPS:
        values = header_values(group.split(), {name for name, _ in constants} - checked - ONLY_32_BIT)
        assert [(name, value) for name, value in constants if (values.get(name, value) - value) % 2**32] == []
        checked |= set(values)
    assert len(checked) > 0.8 * len(constants) > 1500


def test_numbers():
    macros = run("gcc", "-E", "-dM", "-xc", "-", input="#include <asm/unistd.h>\n").stdout
    numbers = {name: int(number) for name, number in re.findall(r"#define __NR_(\w+) (\d+)\n", macros)
               if name not in ("syscalls", "arch_specific_syscall")}
    assert len(numbers) > (340 if X86 else 290) and numbers.items() <= NUMBERS.items()


def test_every_syscall_has_a_prototype():
    text = shipped_text()
    assert set(re.findall(r"\bSYS_([a-z_]\w*)\(", text)) >= set(NUMBERS)
