"""Functions and library calls are found however the program was compiled and linked."""

import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS
from processes import run
from processor import LOADER, X86

OWN = {"func:main": 1, "func:batch": 6, "func:decode": 24}
IMPORTED = {"lib:a64l": 24, "lib:strlen": 24, "lib:getpgid": 6, "lib:printf": 1}
SYSTEM = {"sys:getpgid": 6}

DYNAMIC_STYLES = [
    "gcc -O0",
    "gcc -Os",
    "gcc -O3 -Wl,-z,now",
    "gcc -fno-pie -no-pie",
    "gcc -fno-pie -no-pie -fno-plt",
    "gcc -fno-plt",
    "gcc -Wl,-z,noseparate-code",
    "gcc -fuse-ld=gold",
    "gcc -fuse-ld=mold",
    "gcc -g0",
    "clang -fuse-ld=lld",
    "clang -fuse-ld=lld -fno-plt",
    "musl-gcc",
]
DYNAMIC_STYLES += [
    "gcc -fcf-protection -Wl,-z,ibtplt",
    "gcc -fcf-protection -Wl,-z,ibtplt,-z,now",
    "clang -fuse-ld=lld -Wl,-z,retpolineplt",
] if X86 else [
    "gcc -mbranch-protection=standard",
    "gcc -mbranch-protection=pac-ret+leaf+b-key -Wl,-z,now",
    "clang -mbranch-protection=standard -fuse-ld=lld",
]
STATIC_STYLES = ["gcc -static", "gcc -static-pie", "musl-gcc -static"]


def build_in_style(build, source, style, *more):
    compiler, *flags = style.split()
    return build(source, *flags, *more, compiler=compiler)


@pytest.mark.parametrize("style", DYNAMIC_STYLES)
def test_dynamic(tracer, build, style):
    trace = tracer.compare([], build_in_style(build, "layers.c", style))
    trace.assert_counts(OWN | IMPORTED | SYSTEM)
    assert {tuple(call.path[-4:]) for call in trace.calls("lib:strlen", "sys:getpgid")} == {
        ("func:main", "func:batch", "func:decode", "lib:strlen"),
        ("func:main", "func:batch", "lib:getpgid", "sys:getpgid"),
    }
    assert {(*call.args, call.ret) for call in trace.calls("lib:strlen")} == {("zA", 2)}


@pytest.mark.parametrize("style", STATIC_STYLES)
def test_static(tracer, build, style):
    trace = tracer.compare([], build_in_style(build, "layers.c", style))
    trace.assert_counts(OWN | SYSTEM | {"func:a64l": 24})
    assert set(trace.endings("decode")) == {"return"}


def test_stripped(tracer, build):
    tracer.compare([], build("layers.c", "-s")).assert_counts(IMPORTED | SYSTEM | {"func:decode": 0})


def test_static_and_stripped(tracer, build):
    tracer.compare([], build("layers.c", "-s", "-static")).assert_counts(SYSTEM)


def test_no_section_headers(tracer, build, tmp_path):
    program = tmp_path / "bare"
    image = bytearray(build("layers.c", "-s").read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3C:0x40] = bytes(4)  # e_shnum and e_shstrndx
    program.write_bytes(image)
    program.chmod(0o755)
    tracer.compare([], program).assert_counts(IMPORTED | SYSTEM)


def test_separate_debug_file(tracer, build):
    shutil.copy(build("layers.c"), "split")
    script = "objcopy --only-keep-debug split split.debug; objcopy --strip-all --add-gnu-debuglink=split.debug split"
    assert run("sh", "-ec", script).status == 0
    tracer.compare([], "./split").assert_counts(OWN | IMPORTED | SYSTEM)


def test_started_through_the_loader(tracer, build):
    trace = tracer.compare(["-x", "decode"], LOADER, build("layers.c"))
    trace.assert_counts({"func:decode": 24})


def test_address_sanitizer(tracer, build):
    """Its leak checker must be able to ptrace the process at exit."""
    trace = tracer.compare(["-E", "ASAN_OPTIONS"], build("layers.c", "-fsanitize=address"))
    assert trace.status == 0
    trace.assert_counts(OWN)
    assert "detach" in trace.messages.lower()


def test_every_function_of_every_module(tracer, build):
    trace = tracer.compare(["-x", "*"], build("layers.c"))
    trace.assert_counts(OWN | IMPORTED | {"func:a64l": 24})
    assert {call.enter["module"] for call in trace.calls()} >= {"layers", "libc.so.6", Path(LOADER).name}


@pytest.fixture(params=["gcc", "gcc -fno-plt", "gcc -fno-pie -no-pie", "clang -fno-plt -fuse-ld=lld"])
def imports(request, build):
    return build_in_style(build, "imports.c", request.param, "-fno-builtin")


def test_import_reached_by_tail_call(tracer, imports):
    calls = tracer.play(imports, "tail_call").calls("lib:a64l")
    assert [(call.parent.label, call.ret, call.parent.ret) for call in calls] == [("func:forward", 4, 4)] * 10


@pytest.mark.parametrize("scenario", ["address_taken", "through_register", "through_slot"])
def test_import_reached_by_pointer(tracer, imports, scenario):
    assert tracer.play(imports, scenario).endings("lib:a64l") == ["return"] * 10


def test_imports_that_share_a_body_keep_their_names(tracer, imports):
    trace = tracer.play(imports, "shared_bodies")
    trace.assert_counts({"lib:memcpy": 2, "lib:memmove": 3, "lib:index": 4, "lib:strchr": 5})


@pytest.mark.parametrize("style", ["gcc", "gcc -fno-plt", "clang -fno-plt -fuse-ld=lld"])
def test_a_plugins_calls_into_its_host(tracer, build, style):
    plugin = build_in_style(build, "untyped.c", style, "-DPLUGIN", "-shared", "-fPIC")
    host = build("untyped.c", "-rdynamic", build("untyped.c", "-DNAMESAKE", "-c", name="namesake.o"))
    trace = tracer.compare(["-e", "host_*", "--func", "choose"], host, plugin)
    assert trace.stdout == "-5057\n"
    trace.assert_counts({"lib:host_called": 100, "lib:host_held": 100, "lib:host_jumped_to": 1})


def test_callback_nests_in_the_library_call(tracer, imports):
    calls = tracer.play(imports, "callback").calls("lib:a64l")
    assert [call.path[-3:] for call in calls] == [["lib:qsort", "func:by_value", "lib:a64l"]] * 2


@pytest.fixture
def shapes(build):
    script = f"-Wl,--version-script={PROGRAMS / 'shapes.map'}"
    return build("shapes_user.c", build("shapes.c", "-shared", "-fPIC", script, name="libshapes.so"))


def test_library_call_names_its_provider(tracer, shapes):
    trace = tracer.compare([], shapes)
    assert {call.enter["name"]: call.enter["module"] for call in trace.calls("lib:shape_area", "lib:a64l")} == {
        "shape_area": "libshapes.so",
        "a64l": "libc.so.6",
    }
    trace.assert_counts({"lib:shape_corners": 1, "lib:shape_vertices": 1, "lib:shape_turn": 2, "lib:shape_scale": 2})


def test_ifunc_is_traced_at_its_choice_not_its_resolver(tracer, shapes):
    trace = tracer.compare(["-L", "-x", "shape_turn"], shapes)
    assert [(*call.args, call.ret) for call in trace.calls()] == [(10, 100), (20, 110)]


def test_own_ifunc(tracer, shapes):
    [call] = tracer.compare([], shapes).calls("func:mirror", "func:mirror_plainly")
    assert (*call.args, call.ret) == (4, -4)


@pytest.mark.parametrize("name", ["shape_corners", "shape_vertices"])
def test_alias_selects_the_body_once(tracer, shapes, name):
    trace = tracer.compare(["-L", "-x", name], shapes)
    assert [(call.label, call.ret) for call in trace.calls()] == [(f"func:{name}", 101), (f"func:{name}", 102)]


def test_every_version_of_a_name(tracer, shapes):
    assert [call.ret for call in tracer.compare(["-L", "-x", "shape_scale"], shapes).calls()] == [14, 21]


def test_constructor_of_a_linked_library(tracer, shapes):
    tracer.compare(["-L", "-x", "shape_setup"], shapes).assert_counts({"func:shape_setup": 1})


# draw() calls a64l and shape_area three times; shape_area calls shape_side through the PLT, which calls a64l.
WATCHED = ["func:draw", "func:shape_area", "lib:shape_area", "lib:shape_side", "lib:a64l", "sys:getpgid"]
SELECTIONS = {
    "": (3, 0, 3, 0, 3, 3),
    "--no-func": (0, 0, 3, 0, 3, 3),
    "--no-libcall": (3, 0, 0, 0, 0, 3),
    "--no-syscall": (3, 0, 3, 0, 3, 0),
    "--nest-libcall": (3, 0, 3, 3, 6, 3),
    "-e a64l": (0, 0, 0, 0, 6, 0),
    "-e a64l@MAIN": (0, 0, 0, 0, 3, 0),
    "-e @libshapes.so": (0, 0, 0, 3, 3, 0),
    "-e shape_*-shape_side": (0, 0, 3, 0, 0, 0),
    "-e shape_area+a64l@libshapes*": (0, 0, 3, 0, 3, 0),
    "-e shape_area -e shape_side": (0, 0, 3, 3, 0, 0),
    "-e /^shape_.*e$/": (0, 0, 0, 3, 0, 0),
    "-l libshapes.so": (0, 0, 3, 3, 0, 0),
    "-x shape_area": (0, 3, 3, 0, 3, 0),
    "-L -x shape_area": (0, 3, 0, 0, 0, 0),
    "-L -x *@MAIN": (3, 0, 0, 0, 0, 0),
    "-S": (0, 0, 3, 0, 3, 3),
    "-L -S": (0, 0, 0, 0, 0, 3),
    "-e trace=getpgid": (0, 0, 0, 0, 0, 3),
    "-e trace=!getpgid": (0, 0, 0, 0, 0, 0),
    "--func draw": (3, 0, 0, 0, 0, 0),
    "--func libshapes:*area": (0, 3, 0, 0, 0, 0),
    "--func draw -e trace=getpgid -e a64l@MAIN": (3, 0, 0, 0, 3, 3),
}


@pytest.mark.parametrize("selectors", SELECTIONS)
def test_selectors(tracer, shapes, selectors):
    tracer.compare(selectors.split(), shapes).assert_counts(dict(zip(WATCHED, SELECTIONS[selectors])))


def test_selector_that_matches_nothing_suggests_names(cli, shapes):
    trace = cli.compare(["--func", "drwa"], shapes)
    assert "drwa" in trace.messages and "draw" in trace.messages


@pytest.fixture
def load(tracer, build):
    red = build("plugin.c", "-shared", "-fPIC", name="red.so")
    tan = build("plugin.c", "-shared", "-fPIC", "-DENTRY=plugin_tan", name="tan.so")
    return lambda scenario, *select: tracer.play(build("loader.c"), scenario, red, tan, select=select)


def test_plugins_that_take_turns_at_one_address(load):
    trace = load("take_turns", "-x", "plugin_*")
    entries = [(call.enter["module"], call.enter["name"]) for call in trace.calls("plugin_red", "plugin_tan")]
    assert entries == ([("red.so", "plugin_red")] * 3 + [("tan.so", "plugin_tan")] * 5) * 4
    assert [call.path[-2] for call in trace.calls("plugin_start", "plugin_stop")] == ["lib:dlopen", "lib:dlclose"] * 8


@pytest.mark.parametrize("follow", [[], ["-f"]], ids=["alone", "followed"])
def test_child_keeps_no_trap_of_a_plugin_that_is_unloaded_during_its_fork(load, follow):
    trace = load("unloads_during_a_fork", *follow, "-x", "plugin_red")
    if trace.stdout == "forbidden\n":
        pytest.skip("userfaultfd's fork events need CAP_SYS_PTRACE")
    assert len(trace.calls("plugin_red")) == len(follow)


def test_imports_of_a_plugin(load):
    load("take_turns", "-e", "a64l@tan.so").assert_counts({"lib:a64l": 20})


def test_plugins_in_other_namespaces(load):
    trace = load("namespaces", "-x", "plugin_*", "-e", "a64l")
    trace.assert_counts({"func:plugin_red": 9, "lib:a64l": 9, "func:plugin_start": 3})


def test_plugin_without_a_file_name(load):
    load("from_memory", "-L", "-x", "plugin_red").assert_counts({"func:plugin_red": 3})


def test_plugins_loaded_by_racing_threads(load):
    load("in_threads", "-L", "-x", "plugin_*").assert_counts({"func:plugin_red": 400, "func:plugin_tan": 200})
