"""What `make install`, `make dist` and `make static` give. testsuite/packages has the slower checks."""

import re
import shutil
from pathlib import Path

import pytest

from events import rejoined
from harness import ROOT, TRACER
from processes import SANITIZED, run

pytestmark = pytest.mark.skipif(not (TRACER.parent / "Makefile").exists(), reason="the tracer is not in a build tree")

# What autoreconf adds to the files in git.
GENERATED = re.compile(r"build-aux/.*|configure|Makefile\.in|aclocal\.m4|config\.h\.in")


def make(*arguments):
    result = run("make", "-C", TRACER.parent, "-s", "--old-file=tracer", *arguments)
    assert result.status == 0, result.stderr


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def test_an_installation_is_whole_and_can_be_moved_and_removed(tmp_path):
    stage = f"DESTDIR={tmp_path}/stage"
    make("install-binPROGRAMS", "install-data", stage)
    moved = Path("stage").rename("moved").resolve()
    prefix = next(moved.rglob("bin/tracer")).parents[1]
    assert files_under(prefix / "share/tracer") == files_under(ROOT / "etc") - {"Makemodule.am"}
    assert files_under(prefix / "share") >= {"man/man1/tracer.1", "man/man5/tracer-prototypes.5",
                                             "bash-completion/completions/tracer.bash", "zsh/site-functions/_tracer"}

    with open(prefix / "share/tracer/libc.so.conf", "a") as prototypes:
        prototypes.write("\nvoid getopt_long(hex(int));\n")
    result = run(prefix / "bin/tracer", "-e", "getopt_long", "-e", "trace=openat", "ls", "-d", cwd="/")
    assert "openat(AT_FDCWD, " in result.stderr and "getopt_long(0x2)" in result.stderr

    moved.rename("stage")
    make("uninstall", stage)
    assert not files_under("stage")


def test_the_tarball_has_what_git_has(tmp_path):
    tracked = run("git", "-C", ROOT, "ls-files", "-z")
    if not (ROOT / ".git").exists() or tracked.status:
        pytest.skip("the source is not a git checkout")
    make("distdir", f"distdir={tmp_path}/dist")
    assert {name for name in files_under("dist") if not GENERATED.fullmatch(name)} == {
        name for name in tracked.stdout.split("\0") if (ROOT / name).is_file()}


def test_the_package_has_the_tracers_version(cli):
    assert (ROOT / "debian/changelog").read_text().startswith("{} ({}) ".format(*cli.run("-V").stdout.split()))


@pytest.mark.parametrize("page", ["tracer.1", "tracer-prototypes.5"])
def test_a_manual_page_renders_without_warnings(page):
    result = run("groff", "-t", "-man", "-Tutf8", "-ww", "-rLL=80n", "-P-cbou", ROOT / "docs" / page)
    assert (result.status, result.stderr) == (0, "") and f"{Path(page).stem} - " in result.stdout


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's runtime cannot be linked statically")
def test_the_static_build_needs_only_proc(build):
    if run("unshare", "--map-root-user", "--mount", "mount", "--rbind", "/proc", "/mnt").status:
        pytest.skip("there are no user namespaces")
    make("tracer-static")
    Path("root/proc").mkdir(parents=True)
    shutil.copy(TRACER.parent / "tracer-static", "root/tracer")
    shutil.copy(build("layers.c", "-static"), "root/layers")

    def in_root(setup, *arguments):
        return run("unshare", "--map-root-user", "--mount", "sh", "-ec",
                   f'{setup}; exec unshare --root=root /tracer "$@"', "sh", *arguments)

    result = in_root("mount --rbind /proc root/proc", "--func", "strlen", "--trace=write", "/layers")
    written = r'sys:write(1, "19992\n", 6) = 6'
    assert result.status == 0 and 'strlen("zA") = 2' in rejoined(result.stderr) and written in rejoined(result.stderr)
    result = in_root(":", "/layers")
    assert result.status == 0 and "only its syscalls are traced; mount /proc" in result.stderr
    assert written in rejoined(result.stderr)

    Path("count.py").write_text("def enter(call):\n    print(call['name'], call['args'][0]['text'])\n")
    scripted = run("root/tracer", "--script", "count.py", "-o", "-", "--trace=exit_group", "false")
    assert (scripted.stdout, scripted.stderr) == ("exit_group 1\n", "")
