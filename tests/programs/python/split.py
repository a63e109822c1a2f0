"""Spends CPU time in each way that Python has, and prints how much each took.

With the argument `wait`, it first waits for a line of input.
"""

import multiprocessing
import os
import sys
import threading
import time

import native


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for number in range(5000): total += number * number % 7  # noqa: E701 (the hot line)


def measured(function):
    def measure():
        start = time.thread_time()
        function()
        os.write(1, f"{function.__name__} {time.thread_time() - start}\n".encode())
    return measure


class Work:
    @staticmethod
    def in_method():
        spin(0.3)


def in_extension():
    native.burn(0.2)


def callback():
    spin(0.1)


def in_callback():
    native.call(callback)


def numbers():
    for _ in range(10):
        yield spin(0.01)


def in_generator():
    list(numbers())


class Pause:
    def __await__(self):
        yield


async def inner_task():
    await Pause()
    spin(0.1)


async def outer_task():
    await inner_task()


def in_coroutine():
    for _ in outer_task().__await__():
        pass


def in_thread():
    spin(0.15)


def in_forked_child():
    spin(0.15)


def in_spawned_child():
    spin(0.1)


def run_child(function):
    measured(function)()


def main():
    if sys.argv[1:] == ["wait"]:
        print("ready", flush=True)
        input()
    for function in [Work.in_method, in_extension, in_callback, in_generator, in_coroutine]:
        measured(function)()
    # The children come first, since a process with threads had better not fork.
    workers = [
        multiprocessing.get_context("fork").Process(target=run_child, args=[in_forked_child]),
        multiprocessing.get_context("spawn").Process(target=run_child, args=[in_spawned_child]),
        *(threading.Thread(target=measured(in_thread)) for _ in range(2)),
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
