"""
How long a page of 100,000 distinct stacks takes to open in headless Chromium: from the start of
navigation to the first frame after the graph is drawn, by the page's own clock. The median of five
loads. The stacks are 20 to 60 deep, out of 20,000 functions and 50 ops. "Branching" ones share
callers as a program's do; "scattered" ones share none, which makes the largest file.
"""
import random
import tempfile
from pathlib import Path

from browser import Page, chromium
from figures import Figure, finish, judge
from harness import opscope

STACKS = 100_000
NEXT_FRAME = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def folded(is_branching):
    chance = random.Random(1)
    names = [f"storage::engine::Table{i % 97}::method_{i}" for i in range(20_000)]
    stacks = []
    for _ in range(STACKS):
        shared = []
        if stacks and is_branching:
            shared = chance.choice(stacks)[:chance.randrange(5, 50)]
        more = max(chance.randint(20, 60) - len(shared), 3)
        stacks.append(shared + chance.choices(names, k=more))
    assert len(set(map(tuple, stacks))) == STACKS
    return "".join(f"[op] op {int(50 * chance.random() ** 3)};{';'.join(stack)} 1\n"
                   for stack in stacks)


def seconds_to_open(driver, path):
    page = Page(driver, path.as_uri())
    seconds = driver.execute_async_script(NEXT_FRAME) / 1000
    assert page.tooltip(0, 0.5)["Total"].startswith("100,000 ") and page.colour(1, 0.1)[3] == 1
    return seconds


with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    for shape in "branching", "scattered":
        html = Path(folder, f"{shape}.html")
        opscope("flame", "-", "-o", html, input=folded(shape == "branching"))
        took = Figure.of(seconds_to_open(browser, html) for _ in range(5))
        judge(f"flame, {STACKS:,} {shape} stacks, {html.stat().st_size / 1e6:.0f} MB: opens in "
              f"{took:.2f} s", "2 s", took.value <= 2)
finish()
