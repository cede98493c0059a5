"""
Python code of each kind, for any version from 3.9. The arguments are steps, each a function here.
Whatever calls burn() has its stack, as Python itself sees it, printed as a line of JSON.
"""
import asyncio
import hashlib
import itertools
import json
import os
import sys
import threading
import time

SECONDS = 0.06
LONGEST_TURN = 0.01  # as in work.h


def describe(frame):
    stack = []
    while frame:
        code = frame.f_code
        stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return stack[::-1]


def say(**fields):
    os.write(1, json.dumps(fields).encode() + b"\n")


def spin(seconds):
    now = time.thread_time()
    while seconds > 0:
        for number in range(500):
            number * number
        before, now = now, time.thread_time()
        seconds -= min(now - before, LONGEST_TURN)


def burn(work=spin):
    say(stack=describe(sys._getframe(1)))
    work(SECONDS)


class Shop:
    def __init__(self, is_slow=True):
        if is_slow:
            burn()

    def price(self):
        def inner():
            return (lambda: burn())()
        return inner()


def methods():
    # Once this call is warm, 3.13 runs __init__ under a frame that it hides.
    for turn in range(100):
        shop = Shop(turn == 99)
    shop.price()


def as_key(item):
    burn()


def callback():
    sorted([1], key=as_key)


def produce():
    yield burn()


def relay():
    yield from produce()


def generators():
    list(relay())


async def handle():
    await asyncio.sleep(0)
    burn()


async def serve():
    await handle()


def coroutines():
    asyncio.run(serve())


def größe_価格():
    burn()


def unicode():
    größe_価格()


def digest(seconds):
    now, data = time.thread_time(), bytes(1 << 20)
    while seconds > 0:
        hashlib.sha256(data)
        before, now = now, time.thread_time()
        seconds -= min(now - before, LONGEST_TURN)


def without_gil():
    burn(digest)


def in_thread():
    burn()


def thread():
    threads = [threading.Thread(target=in_thread) for _ in range(2)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()


def fork():
    if os.fork() == 0:
        burn()
        os._exit(0)
    os.wait()


def recurse(depth):
    return recurse(depth - 1) if depth else burn()


def deep():
    recurse(150)


def too_deep():
    sys.setrecursionlimit(5000)
    recurse(1500)


def long_function():
    scope = {"burn": burn}
    source = "def long(x):\n" + "    x = x + 1\n" * 400 + "\n" * 300 + "    burn()\n"
    exec(compile(source, "<long>", "exec"), scope)
    scope["long"](0)


def churn():
    """Code that is freed, and made again in its place. Line N of call() runs only kind N."""
    scope = {}
    exec("def call(kind, f):\n" + "".join(f" if kind == {n}: f()\n" for n in range(2, 9)), scope)
    for kind, name in itertools.islice(zip(itertools.cycle(range(2, 9)),
                                           itertools.cycle(["same"] * 7 + [None] * 7)), 280):
        name, made = name or f"made{kind}", {"spin": spin}
        exec(compile(f"def {name}():\n spin(0.001)", f"<kind {kind}>", "exec"), made)
        scope["call"](kind, made[name])
        made.clear()


def nap():
    time.sleep(600)


def sleeper():
    each = threading.Thread(target=nap, daemon=True)
    each.start()
    while sys._current_frames()[each.ident].f_code is not nap.__code__:
        time.sleep(0.01)
    time.sleep(0.05)
    say(asleep=describe(sys._current_frames()[each.ident]))


def contend():
    spin(0.15)


def contention():
    other = threading.Thread(target=contend)
    other.start()
    contend()
    other.join()


def subinterpreter():
    """It stays idle until the end."""
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    globals()["kept"] = __import__(module).create()


def ready():
    os.write(1, b"ready\n")


def wait():
    os.read(0, 1)


def forever():
    spin(600)


def lasting():
    async def sort():
        return sorted([1], key=lambda item: forever())

    asyncio.run(sort())


for step in sys.argv[1:]:
    globals()[step]()
