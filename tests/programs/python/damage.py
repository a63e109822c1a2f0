"""Damages the interpreter's memory in one way after another, each while C code spins."""

import native

JUNK = bytes(range(1, 256)) * 4
SECONDS = 0.04


def word_that_holds(value, start):
    """The low bits of a pointer may be tags."""
    return next(at for at in range(start, start + 400, 8) if native.peek(at) & ~3 == value)


def victim(choose, caller):
    frame, code = native.frame(), victim.__code__
    places = {"link": word_that_holds(caller, frame), "code": word_that_holds(id(code), frame),
              "file": word_that_holds(id(code.co_filename), id(code))}
    place, value = choose(frame)
    native.burn_with(places[place], value, SECONDS)


def damage(choose):
    victim(choose, native.frame())


damage(lambda frame: ("link", frame))
damage(lambda frame: ("link", 8))
damage(lambda frame: ("link", id(JUNK) + 64))
damage(lambda frame: ("code", 2**63))
damage(lambda frame: ("code", id("a string, and no code")))
damage(lambda frame: ("file", id(JUNK)))
print("survived")
