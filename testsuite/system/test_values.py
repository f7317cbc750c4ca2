"""The types of the standard libraries, and values that are easy to get wrong."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, Tracer
from processes import run
from test_dwarf import GONE, X86, assert_lines, lines, rust_compilers

SQUARES = [[n, n * n] for n in range(3000)]


def source(name, text):
    Path(name).write_text(text)
    return Path(name).resolve()


def rust_version(compiler):
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", run(compiler, "--version").stdout).groups()))


def entries(value):
    return value["entries"]


@pytest.mark.parametrize("compiler, flags, probes", [("g++", "-O0", "jump"), ("clang++", "-O0 -stdlib=libc++", "trap")])
def test_cxx_library(build, compiler, flags, probes):
    program = build("library_values.cc", "-std=c++17", *flags.split(), compiler=compiler)
    trace = Tracer(probes).trace("-A", "3000", "--func", "/^[a-z]+$/", program)
    assert_lines(trace, """
        trees(stock={41: "apples", 57: "pears"}, sizes={1, 2, 3}, none={})
        tables(one={"key": -1}, only={9})
        sequences(list=[1, 2, 3], queue=["a", "b"], bits=[true, false, true])
        tuples(three=('x', {}, "three"), after=4) = (4, 5)
        variants(text="pears", number=2.5, after=6)
        located(path="/etc/hosts")
        objects(plain={id=1}, derived=Circle{id=1, ...}, circle={id=1, id=2})
        named(global=&counter, inside=&table+8, callbacks={on_path=&located}) = &counter
    """)
    squares, numbers, queue = trace.call("large").args
    assert (entries(squares), sorted(entries(numbers)), queue) == (SQUARES, list(range(3000)), list(range(3000)))
    assert re.fullmatch(r"owners\(many=0x\w+, one=\[8\]\)", lines(trace)["owners"])
    assert trace.call("objects").args[1:] == [{"id": 1, "dynamic_type": "Circle"}, {"id#1": 1, "id": 2}]


# On AArch64, clang's other instruction selector leaves parameters that are passed by address out of the DWARF.
@pytest.mark.parametrize("compiler, flags", [("g++", []), ("clang++", ["-stdlib=libc++", "-fno-global-isel"])])
def test_cxx_types_whose_length_is_not_told_by_a_zero(cli, build, compiler, flags):
    program = build(source("lengths.cc", r"""#include <list>
        #include <memory>
        #include <span>
        #include <string>
        #include <variant>
        using namespace std;
        void zeros(const string &text, u16string wide, string empty, const list<string> &many) {}
        void owners(const unique_ptr<char> &one, const weak_ptr<int> &gone) {}
        void views(span<int, 2> fixed, int after, const variant<int, string> &text) {}
        int main() {
            int pair[] = { 5, 6 };
            for (int i = 0; i < 200; i++) {
                zeros("a\0b"s, u"\0c"s, "", { "\0"s, string(22, 'x') });
                owners(make_unique<char>('q'), weak_ptr<int>(make_shared<int>(1)));
                views(pair, 7, "text");
            }
        }
    """), "-std=c++20", "-O0", *flags, compiler=compiler)
    assert_every_call(cli.trace("--func", "/^(zeros|owners|views)$/", program), {
        "zeros": rf'"a\0b", u"\u0000c", "", ["\0", "{"x" * 22}"]',
        "owners": "['q'], ADDRESS",
        "views": '[5, 6], 7, "text"'})


def test_containers_are_cut_and_replayed(cli, build):
    program = build("library_values.cc", "-std=c++17", "-O0", compiler="g++")
    assert cli.run("record", "-o", "data", "-A", "2", "--func", "large", "--func", "named", program).status == 0
    tree = cli.run("replay", "data").stdout
    assert "squares={0: 0, 1: 1, ...}" in tree and "queue=[0, 1, ...]" in tree and "= &counter" in tree


@pytest.mark.parametrize("compiler, level", list(zip(rust_compilers() * 2, [0, 3])))
def test_rust_library(build, compiler, level):
    program = build(PROGRAMS / "library_values.rs", "-C", f"opt-level={level}", compiler=compiler)
    trace = Tracer("jump").trace("-A", "3000", "--func", "library_values::*", program)
    mark = "?" if level else ""  # these functions read none of their arguments' contents
    label, loaded = ('"order 1"', "Err(Os(ENOENT))") if X86 or not level else (GONE, GONE)
    assert_lines(trace, f"""
        library_values::tables(map={{"key": -1}}{mark}, set={{9}}{mark}, none={{}}{mark})
        library_values::trees(map={{1: "a", 2: "b"}}{mark}, set={{-1, 3}}{mark}, none={{}}{mark})
        library_values::errors(os=Os(ENOENT){mark}, kind=Kind(TimedOut){mark})
        library_values::tagged(text=String("a"){mark})
        library_values::label(number=1) = {label}
        library_values::load(path="/no/such/file") = {loaded}
        library_values::native(first=7) = {{first=7, second=8}}
    """, unsure=level and not X86)
    table, tree, queue = trace.call("library_values::large").args
    assert (sorted(entries(table)), entries(tree), queue) == (SQUARES, SQUARES, list(range(3000)))
    assert trace.call("library_values::foreign").ret in [{"first": 7, "second": 8}] + [None] * bool(level)
    [shape] = trace.call("library_values::measure").texts
    assert shape.startswith("library_values::Square(0x") or (level and GONE in shape)


def assert_every_call(trace, expected):
    """The first calls of a function are traps, and the later ones jumps."""
    shown = {}
    for call in trace.calls():
        texts = [argument["text"] for argument in call.leave["args"]]
        shown.setdefault(call.enter["name"], set()).add(re.sub(r"0x\w{6,}", "ADDRESS", ", ".join(texts)))
    assert shown == {name: {text} for name, text in expected.items()}


@pytest.mark.parametrize("compiler", rust_compilers())
def test_rust_tags_that_are_wide_or_negative(cli, build, compiler):
    program = build(source("tags.rs", """#![allow(unused)]
        use std::num::NonZeroU128;
        #[repr(i16)] enum Sign { Minus = -3, Plus = 253 }
        enum Holder { Nothing, Signed(Sign), Other }
        fn wide(high: Option<NonZeroU128>, none: Option<NonZeroU128>, plain: Option<u128>) {}
        fn signed(minus: Holder, plus: Holder, other: Holder) {}
        fn main() { for _ in 0..200 {
            wide(NonZeroU128::new(1 << 64), None, Some(5));
            signed(Holder::Signed(Sign::Minus), Holder::Signed(Sign::Plus), Holder::Other);
        } }
    """), "-C", "opt-level=0", compiler=compiler)
    wide = f"Some({1 << 64}), None, Some(5)" if X86 else ", ".join([GONE] * 3)
    assert_every_call(cli.trace("--func", "tags::wide", "--func", "tags::signed", program), {
        "tags::wide": wide, "tags::signed": "Signed(Minus), Signed(Plus), Other"})


@pytest.mark.parametrize("compiler", rust_compilers())
def test_rust_pointers_that_have_a_length(cli, build, compiler):
    program = build(source("fat.rs", """#![allow(unused)]
        use std::{ffi::{CStr, CString}, path::Path, rc::{Rc, Weak}, sync::Arc};
        struct AtomicOrder { count: i32 }
        fn shared(text: Rc<str>, numbers: Arc<[i32]>, words: &Rc<[&str]>, empty: Rc<str>) {}
        fn texts(borrowed: &CStr, owned: CString, path: Box<Path>, raw: *const [i32]) {}
        fn others(gone: Weak<i32>, own: AtomicOrder) {}
        fn main() { for _ in 0..200 {
            shared("abc".into(), vec![1, 2].into(), &vec!["a", "b"].into(), "".into());
            texts(&CString::new("c").unwrap(), CString::new("own").unwrap(), Path::new("/p").into(), &[3, 4]);
            let gone = Rc::downgrade(&Rc::new(5));
            others(gone, AtomicOrder { count: 3 });
        } }
    """), "-C", "opt-level=0", compiler=compiler)
    assert_every_call(cli.trace("--func", "/^fat::(shared|texts|others)$/", program), {
        "fat::shared": '"abc", [1, 2], ["a", "b"], ""',
        "fat::texts": '"c", "own", "/p", [3, 4]',
        "fat::others": "ADDRESS, {count=3}"})


@pytest.mark.parametrize("compiler", rust_compilers())
def test_a_shared_string_whose_length_is_optimized_out(cli, build, compiler):
    program = build(source("fat.rs", """use std::rc::Rc;
        #[inline(never)] fn first(byte: &mut u8, shared: Rc<str>) {
            *byte = unsafe { *shared.as_ptr() };
            std::mem::forget(shared)
        }
        fn main() { let mut byte = 0; first(&mut byte, std::env::args().next().unwrap().into()); println!("{}", byte) }
    """), "-C", "opt-level=3", compiler=compiler)
    shown = cli.trace("-s", "999", "--func", "fat::first", program).call("fat::first").texts[1]
    assert shown.removesuffix("?") in (GONE, f'"{program}"')


def test_a_negative_tag_of_a_rust_enum_with_fields(cli, build):
    compiler = max(rust_compilers(), key=rust_version)
    if rust_version(compiler) < (1, 66):
        pytest.skip("it needs Rust 1.66")
    program = build(source("tags.rs", """#![allow(unused)]
        #[repr(i16)] enum Step { Back(u8) = -3, Forth(u8) = 253 }
        fn take(back: Step, forth: Step) {}
        fn main() { take(Step::Back(1), Step::Forth(2)) }
    """), "-C", "opt-level=0", compiler=compiler)
    assert cli.trace("--func", "tags::take", program).call("tags::take").texts == ["Back(1)", "Forth(2)"]


def test_go_library(build):
    trace = Tracer("jump").trace("-A", "4000", "--func", "main.*", build("library_values.go"))
    assert_lines(trace, """
        main.maps(stock={"key": -1}, set={9}, none={}, mixed={1: bool(true)})
        main.dated(at=2024-02-29T12:30:05.25Z) = "2024-02-29 12:30:05.25 +0000 UTC"
    """)
    assert trace.call("main.failures").texts == [
        '*errors.errorString("no stock")', '*fmt.wrapError("order 7: no stock")',
        '*io/fs.PathError{Op="open", Path="/no/such/file", Err=syscall.Errno(ENOENT)}', "nil"]
    assert trace.call("main.anything").texts == [
        "int(-5)", 'string("text")', "*main.Square{Side=2}", "main.Square{Side=3}"]
    assert trace.call("main.nested").texts == [
        '[*fmt.wrapError("order 7: no stock"), *io/fs.PathError{Op="open", Path="/no/such/file", '
        'Err=syscall.Errno(ENOENT)}]', '{"list": []interface {}([int(1), string("x")])}', "{1: main.Square{Side=4}}"]
    assert sorted(entries(trace.call("main.large").args[0])) == [[n, n * n] for n in range(3400)]


def test_go_constants_have_their_names(cli, build):
    trace = cli.trace("--func", "main.take", build(source("named.go", """package main
        import "time"
        type Colour int8
        const (None Colour = iota - 1; Red; Green)
        type Access uint
        const (Read Access = 1 << iota; Write; Run)
        type Count int
        const Most Count = 9
        var kept []interface{}
        //go:noinline
        func take(none, other Colour, may Access, count Count, month time.Month, wait time.Duration, any interface{}) {
            kept = append(kept, none, other, may, count, month, wait, any)
        }
        func main() { take(None, 7, Read|Run, Most, time.March, time.Second, Green) }
    """), compiler=os.environ.get("TRACER_GO")))
    call = trace.call("main.take")
    assert call.texts == ["None", "7", "Read|Run", "9", "March", "1000000000", "main.Colour(Green)"]
    assert call.args[:6] == [-1, 7, 5, 9, 3, 1000000000]


@pytest.mark.parametrize("flags", [[], ["-buildmode=pie"]], ids=["fixed", "pie"])
def test_a_go_type_that_no_variable_has_is_named(cli, build, flags):
    trace = cli.trace("--func", "main.take", build(source("held.go", """package main
        type Point struct{ x, y int32 }
        var kept []interface{}
        //go:noinline
        func take(pointer, array interface{}) { kept = append(kept, pointer, array) }
        func main() { take((**Point)(nil), [3]Point{{1, 2}}) }
    """), *flags, compiler=os.environ.get("TRACER_GO")))
    pointer, array = trace.call("main.take").texts
    assert pointer.startswith("**main.Point(") and array.startswith("[3]main.Point(")


def test_joined_errors(cli, build):
    go = os.environ.get("TRACER_GO", "go")
    if not shutil.which(go) or run(go, "doc", "errors.Join").status:
        pytest.skip("it needs Go 1.20")
    text = """package main
        import "errors"
        //go:noinline
        func fail(err error) { println(err.Error()) }
        func main() { fail(errors.Join(errors.New("a"), errors.New("b"))) }
    """
    assert cli.trace("--func", "main.fail", build(source("join.go", text), compiler=go)).call("main.fail").texts == [
        '*errors.joinError([*errors.errorString("a"), *errors.errorString("b")])']


def test_the_result_of_a_cgo_stub(cli, build):
    text = 'package main\n// int twice(int n) { return 2 * n; }\nimport "C"\nfunc main() { C.twice(21) }\n'
    [call] = cli.trace("--func", "main._Cfunc_twice*", build(source("twice.go", text))).calls()
    assert (call.args, call.ret) == ([21], 42)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_what_a_caller_need_not_store_is_marked(cli, build, compiler):
    trace = cli.trace("--func", "*", build("unread_values.cc", "-std=c++17", compiler=compiler))
    firsts = {call.enter["name"].partition(".")[0]: call.leave["args"][0] for call in trace.calls()
              if call.args}
    certain = {name: first.get("certain", first["value"]) for name, first in firsts.items()}
    point = {"x": 1, "y": None if compiler == "g++" else 2}
    expected = {
        "on_stack": point, "on_heap": point, "set_again": {"x": 1, "y": point["y"] and 5},
        "looped": {"count": 1, "weight": point["y"] and 1.5},
        "counted": None, "owned": None, "viewed": None,
        "global": {"x": 1, "y": 2}, "whole": {"x": 1, "y": 3}, "summed": [1, 2, 3], "literal": "text",
        "ignored": {"a": 11, "b": 21, "c": 31} if compiler == "g++" and X86 else None,
    }
    assert {name: certain[name] for name in expected} == expected
    assert firsts["counted"]["unsure"] and firsts["counted"]["text"].endswith("]?")


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=["plain", "lto"])
def test_only_what_is_seen_to_be_read_goes_unmarked(cli, build, flags):
    trace = cli.trace("--func", "lost_*", "--func", "kept_*", build("dropped_stores.c", "-fno-ipa-sra", *flags))
    points = {call.enter["name"].partition(".")[0]: call.enter["args"][0] for call in trace.calls()}
    assert len(points) == 12
    assert {name: point.get("certain", point["value"]) for name, point in points.items()} == {
        name: {"x": 1, "y": 2 if name.startswith("kept_") else None} for name in points}


def test_wide_constants_of_a_clone(cli, build):
    program = build(source("clone.c", """
        volatile float sink;
        static __attribute__((noinline)) void wide(long double x, unsigned __int128 n) { sink = sink * x + n; }
        int main(void) { wide(2.5, (unsigned __int128)3 << 64); }
    """), "-O3")
    [call] = cli.trace("--func", "wide", program).calls()
    assert call.args == [2.5, 3 << 64]


@pytest.mark.skipif(not X86, reason="instructions of one length hide no others")
def test_bytes_that_look_like_a_call_prove_no_result(cli, build):
    program = build(source("clone.c", """
        volatile int sink;
        int result = 24;
        static __attribute__((noinline)) int unused(int n) { sink = sink + n; return result; }
        void other(void) { /* movl $DISTANCE, -24(%rsp) */
            __asm__ volatile(".byte 0xc7, 0x44, 0x24, 0xe8; .long unused.isra.0 - 1f; 1: mov %eax, %edx");
        }
        int main(int argc, char **argv) { unused(argc); }
    """), "-O2")
    [call] = cli.trace("--func", "unused", program).calls()
    assert call.ret is None


def test_a_part_of_a_coroutine_has_no_parameters(cli, build):
    program = build(source("job.cc", """#include <coroutine>
        struct Task { struct promise_type {
            Task get_return_object() { return { std::coroutine_handle<promise_type>::from_promise(*this) }; }
            std::suspend_always initial_suspend() { return {}; }
            std::suspend_never final_suspend() noexcept { return {}; }
            void return_void() {}
            void unhandled_exception() {}
        }; std::coroutine_handle<> handle; };
        Task job(int from) { co_return; }
        int main() { job(5).handle.resume(); }
    """), "-std=c++20", "-O0", compiler="clang++")
    calls = cli.trace("--func", "job*", program).calls()
    assert [(call.enter["name"], call.enter.get("args")) for call in calls] == [
        ("job", [{"name": "from", "text": "5", "value": 5}]), ("job.resume", [])]


@pytest.mark.skipif(not shutil.which("gfortran"), reason="it needs gfortran")
def test_fortran(cli):
    source("shop.f90", """
        module shop
        contains
          subroutine take(row, grid, from_zero, shaped, word)
            integer :: row(3), grid(2, 3), from_zero(0:1), shaped(:)
            character(len=4) :: word
          end subroutine
        end module
        use shop
        call take([11, 22, 33], reshape([1, 2, 3, 4, 5, 6], [2, 3]), [7, 8], [9], "text")
        end
    """)
    assert run("gfortran", "-g", "-o", "shop", "shop.f90").status == 0
    texts = cli.trace("--func", "shop::take", "./shop").call("shop::take").texts
    assert texts[:3] == ["[11, 22, 33]", "[[1, 2], [3, 4], [5, 6]]", "[7, 8]"]
    assert re.fullmatch(r"0x\w+|<unknown type>", texts[3]) and texts[4] == '"text"'


@pytest.mark.skipif(not shutil.which("gfortran"), reason="it needs gfortran")
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-4"])
def test_fortran_references(cli, flags):
    source("shop.f90", """
        module shop
        contains
          subroutine order(item, stock, discount)
            character(len=*) :: item
            integer :: stock
            integer, optional :: discount
            stock = stock - len_trim(item)
            if (present(discount)) stock = discount
          end subroutine
          character(len=4) function label(stock)
            integer :: stock
            write (label, "(i4.4)") stock
          end function
        end module
    """)
    source("main.f90", """
        use shop
        integer :: i, stock
        do i = 1, 200
          stock = 9
          call order("pears", stock)
          print *, label(stock)
        end do
        end
    """)
    assert run("gfortran", "-g", *flags.split(), "-o", "shop", "shop.f90", "main.f90").status == 0
    trace = cli.trace("--func", "shop::*", "./shop")
    assert_every_call(trace, {"shop::order": '"pears", 9 => 4, NULL, 5', "shop::label": '"0004", 4, 4'})
    assert trace.calls("shop::label")[0].enter["args"][0]["text"] == "_"


def test_numbers_whose_bits_lie_otherwise(cli, build):
    program = build(source("order.c", """
        struct __attribute__((scalar_storage_order("big-endian"))) header { int length; };
        void take(struct header *header) {}
        int main(void) { take(&(struct header){ 258 }); }
    """), "-O0", "-w")
    assert cli.trace("--func", "take", program).call("take").args == [{"length": 258}]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_c_text_is_told_from_numbers(cli, build, compiler):
    program = build(source("texts.c", """#include <stdint.h>
        #include <uchar.h>
        typedef unsigned char u8;
        void take(const char16_t *narrow, const char32_t *wide, const int8_t *samples, const u8 *packet) {}
        int main(void) { take(u"ab", U"cd", (int8_t[]){ -1, 0, 2 }, (u8[]){ 1, 0, 2 }); }
    """), "-O0", "-w", compiler=compiler)
    narrow, wide, samples, packet = cli.trace("--func", "take", program).call("take").args
    assert (narrow, wide, type(samples), type(packet)) == ("ab", "cd", int, int)


def test_a_field_that_cannot_be_read_is_still_named(cli, build):
    program = build(source("wide.c", """
        struct wide { unsigned __int128 bits : 100; int after; };
        void take(struct wide *wide) {}
        int main(void) { take(&(struct wide){ 5, 6 }); }
    """), "-O0", "-w")
    assert cli.trace("--func", "take", program).call("take").texts == ["{bits=<unknown type>, after=6}"]


def test_musl_has_prototypes_of_its_own(cli, build):
    program = build(source("musl.c", """#include <string.h>
        #include <sys/socket.h>
        int main(void) {
            char text[64];
            struct msghdr message;
            memset(&message, 0xff, sizeof(message));
            message.msg_name = message.msg_control = 0;
            message.msg_iov = &(struct iovec){ "hi", 2 };
            message.msg_iovlen = 1;
            message.msg_namelen = message.msg_controllen = message.msg_flags = 0;
            sendmsg(-1, &message, 0);
            return strerror_r(2, text, sizeof(text));
        }
    """), compiler="musl-gcc")
    trace = cli.trace("-e", "strerror_r+sendmsg", program)
    assert (trace.call("strerror_r").args[1], trace.call("strerror_r").ret) == ("No such file or directory", 0)
    assert 'msg_iov=[{iov_base="hi", iov_len=2}], msg_iovlen=1, ' in trace.call("sendmsg").texts[1]


@pytest.fixture
def texts(build):
    return build(source("texts.c", r"""
        void take(const char *text) {}
        enum state { IDLE, BUSY };
        long mix(long a, long b, long c, long d, long e, long f, long g, long h, long i, enum state state) { return 7; }
        int main(void) {
            take("café"), take("\u202e\x1b\xc2\x9b"), take("caf\xe9"), take("longer than eight");
            mix(1, 2, 3, 4, 5, 6, 7, 8, 9, BUSY);
        }
    """), "-O0")


def test_text_is_shown_as_text_in_a_utf8_locale(cli, texts, monkeypatch):
    escaped = [r'"\342\200\256\33\302\233"', r'"caf\351"']
    assert re.findall('".*"', cli.run("--func", "take", texts).stderr)[:3] == ['"café"', *escaped]
    monkeypatch.setenv("LC_ALL", "C")
    assert re.findall('".*"', cli.run("--func", "take", texts).stderr)[:3] == [r'"caf\303\251"', *escaped]


def test_json_tells_what_a_string_has_lost(cli, texts):
    arguments = [call.enter["args"][0] for call in cli.trace("-s", "8", "--func", "take", texts).calls()]
    assert [(each.get("hex"), each.get("cut")) for each in arguments] == [
        (None, None), (None, None), ("636166e9", None), (None, True)]


@pytest.mark.machine("x86_64")
def test_argument_specs_add_up(cli, texts):
    specs = ["mix@arg1/i64%RDX", "mix@arg2/i64%stack+1,arg3/e:state%stack+4", "mix@retval/i32"]
    trace = cli.trace("--func", "mix", *(f"--args={spec}" for spec in specs), texts)
    assert (lines(trace), trace.messages) == ({"mix": "mix(arg1=3, arg2=7, arg3=BUSY) = 7"}, "")
    assert "no register 'zz'" in cli.trace("--func", "mix", "--args", "mix@arg1%zz", texts).messages
