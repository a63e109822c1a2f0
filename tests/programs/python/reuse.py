"""Makes and drops functions, so that one takes another's address. Each calls its own helper."""

import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(200))


def for_north(seconds):
    spin(seconds)


def for_south(seconds):
    spin(seconds)


def template(helper, seconds):
    helper(seconds)


def run(name, helper, seconds):
    names = {key: "made_" + name for key in ["co_name", "co_qualname"]
             if hasattr(template.__code__, key)}
    code = template.__code__.replace(**names)
    type(template)(code, {})(helper, seconds)
    return id(code)


addresses = {"north": set(), "south": set()}
for seconds, rounds in [(0.04, 2), (0.0001, 600)]:
    for _ in range(rounds):
        for name, helper in [("north", for_north), ("south", for_south)]:
            addresses[name].add(run(name, helper, seconds))
print(len(addresses["north"] & addresses["south"]))
