"""Calls getppid under many stacks, and prints each as Python itself sees it. The argument is the number of rounds."""

import ctypes
import json
import os
import sys
import threading

seen = []


def frames(frame):
    while frame:
        yield [frame.f_code.co_filename, frame.f_lineno]
        frame = frame.f_back


def mark(result=0):
    seen.append((os.getppid(), list(frames(sys._getframe())))[1])
    return result


def descend(depth):
    if depth % 2:
        return descend(depth - 1)
    return max([depth - 1], key=descend) if depth else mark()


def numbers():
    yield mark()
    yield mark()


def play(rounds):
    for turn in range(rounds):
        descend(turn % 7)
        sum(numbers())


def generate():
    """Each piece of code is freed before the next is made, so they share addresses. Only their ends differ."""
    for turn in range(40):
        source = "word = 1\n" * 100 + "\n" * (turn % 5) + "mark()"
        exec(compile(source, f"<{'long ' * 40}piece {turn % 8}>", "exec"))


def call_back():
    """A thread that Python did not start has a new state for each call."""
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    start = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_void_p)(lambda _: mark())
    for _ in range(10):
        assert libc.pthread_create(ctypes.byref(thread), None, start, None) == libc.pthread_join(thread, None) == 0


play(int(sys.argv[1]))
generate()
call_back()
worker = threading.Thread(target=play, args=[20])
worker.start()
worker.join()
print(json.dumps(seen))
