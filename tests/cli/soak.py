"""soak.py [ROUNDS [SEED]]: attaches to a self-checking server over and over, as an ordinary user,
under a storm of signals, and ends each recording in another way. The server must lose nothing and
never stall, also when it is sandboxed, is not always dumpable, or forks all the time."""

import contextlib
import itertools
import multiprocessing
import os
import random
import select
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from harness import (CLOCKS, WORD_SIZES, children_of, has_ended, is_left_alone, last_words, new_box,
                     wait_until)

# For each kind of server, the causes for which sprof may refuse it.
# One that closes and opens again can make any step of attaching fail.
REFUSALS = {"plain": [], "sandboxed": ["seccomp"], "closing": ["sprof: cannot"], "forking": []}
ENDINGS = ["duration", signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "worker"]
EXTRAS = [[], [], ["--wall"], ["--calls", "*"], ["--time", "digest", "--probe", "breakpoint"],
          ["--blocks"], ["--heap"], ["--heap", "--heap-interval", 1]]


class Storm(threading.Thread):
    """Real-time signals are queued, so the server must count exactly as many as were sent."""

    def __init__(self, pid, seed, is_gentle):
        super().__init__(daemon=True)
        self.pid, self.random = pid, random.Random(seed)
        self.calm = threading.Lock()
        self.is_over = False
        self.queued = 0
        self.is_gentle = is_gentle

    def run(self):
        kinds = [signal.SIGWINCH, signal.SIGCHLD] * 4
        # Even untraced, these can make a thread call restart_syscall.
        if not self.is_gentle:
            kinds += [signal.SIGUSR1, signal.SIGRTMIN] * 4 + [signal.SIGSTOP, signal.SIGCONT]
        while not self.is_over:
            with self.calm:
                kind = self.random.choice(kinds)
                os.kill(self.pid, kind)
                self.queued += kind == signal.SIGRTMIN
                if kind == signal.SIGSTOP:
                    time.sleep(self.random.random() / 200)
                    os.kill(self.pid, signal.SIGCONT)
            time.sleep(self.random.random() / 1000)


def describe_hang(server):
    tasks = [task for pid in [server.pid, *children_of(server.pid)]
             for task in Path(f"/proc/{pid}/task").iterdir()]
    return f"the server hangs after {server.last_recording}:\n" + "".join(
        f"{task} {(task / 'stat').read_text().split()[2]} {(task / 'syscall').read_text()}"
        for task in tasks)


def heartbeat(server):
    assert server.poll() is None, last_words(server)
    server.stdin.write("?")
    server.stdin.flush()
    assert select.select([server.stdout], [], [], 20)[0], describe_hang(server)
    answer = server.stdout.readline()
    assert answer, last_words(server)
    return int(answer)


def record_once(box, server, chance, refusals):
    """Gives whether sprof took the server on."""
    ending = chance.choice(ENDINGS)
    options = ["--clock", chance.choice(CLOCKS), *chance.choice(EXTRAS)]
    seconds = 0.001 + chance.random() / 25
    if ending == "duration":
        options += ["-d", seconds]
    sprof = box.start_sprof("attach", "-q", *options, server.pid)
    worker = None if ending == "duration" else worker_unless_ended(sprof)
    if worker:
        time.sleep(seconds)
        if ending != "worker":
            sprof.send_signal(ending)
        elif worker in children_of(sprof.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGTERM)
    errors = sprof.communicate(timeout=30)[1]
    server.last_recording = (options, ending, seconds)
    is_refused = any(cause in errors for cause in refusals)
    has_recorded = not errors and sprof.returncode in (0, -signal.SIGKILL)
    assert is_refused or has_recorded, (options, ending, sprof.returncode, errors)
    assert server.poll() is None, (options, ending, seconds, errors, last_words(server))
    wait_until(lambda: not worker or has_ended(worker), "the worker has ended")
    return has_recorded


def worker_unless_ended(sprof):
    while sprof.poll() is None:
        with contextlib.suppress(OSError):
            for child in children_of(sprof.pid):
                if Path(f"/proc/{child}/comm").read_text() == "sprof-worker\n":
                    return child
        time.sleep(0.001)
    return None


def soak(box, bits, kind, rounds, seed):
    """Gives the number of recordings; the other attempts were refused."""
    box.drop_privileges()
    server = box.start_ready(box.build("server.c", bits), kind)
    chance, storm = random.Random(seed), Storm(server.pid, seed, kind == "sandboxed")
    recordings = 0
    storm.start()
    try:
        for _ in range(rounds):
            recordings += record_once(box, server, chance, REFUSALS[kind])
            with storm.calm:
                wait_until(lambda: heartbeat(server) == storm.queued, "every signal has arrived")
                assert is_left_alone(server.pid)
    finally:
        storm.is_over = True
        storm.join()
    return recordings


def soak_in_new_box(bits, kind, rounds, seed):
    with new_box() as box:
        try:
            recordings = soak(box, bits, kind, rounds, seed)
        except Exception:
            traceback.print_exc()  # Now, since the pool tells only of one, at the very end.
            raise
    print(f"{kind} {bits}: {recordings} recordings, {rounds - recordings} refusals", flush=True)


if __name__ == "__main__":
    rounds, seed = [int(word) for word in sys.argv[1:]] + [10000, 1][len(sys.argv) - 1:]
    cases = list(itertools.product(WORD_SIZES, REFUSALS))
    each = -(-rounds // len(cases))
    with multiprocessing.Pool(2) as pool:
        pool.starmap(soak_in_new_box, [(*case, each, seed) for case in cases], chunksize=1)
    print(f"{each * len(cases)} attaches: no death, no hang, no lost signal, nothing left stopped")
