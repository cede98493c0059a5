"""Does the same work in turn at the top of the stack, and under 900 frames."""


def count():
    for number in range(50_000):
        number * number


def recurse(depth):
    return recurse(depth - 1) if depth else count()


for _ in range(300):
    recurse(0)
    recurse(900)
