"""soak.py [ROUNDS [SEED]]: attaches to a self-checking server over and over, under a storm of
signals, and ends each recording in another way. The server must lose nothing and never stall."""

import os
import random
import select
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from harness import CLOCKS, WORD_SIZES, Box, has_ended, is_left_alone, wait_until, worker_of

ENDINGS = ["duration", signal.SIGINT, signal.SIGTERM, signal.SIGKILL, "worker"]
EXTRAS = [[], [], ["--wall"], ["--calls", "*"], ["--time", "digest", "--probe", "breakpoint"]]


class Storm(threading.Thread):
    """Real-time signals are queued, so the server must count exactly as many as were sent."""

    def __init__(self, pid, seed):
        super().__init__(daemon=True)
        self.pid, self.random = pid, random.Random(seed)
        self.calm = threading.Lock()
        self.is_over = False
        self.queued = 0

    def run(self):
        kinds = [signal.SIGUSR1, signal.SIGWINCH, signal.SIGCHLD, signal.SIGRTMIN] * 4
        while not self.is_over:
            with self.calm:
                kind = self.random.choice([*kinds, signal.SIGSTOP, signal.SIGCONT])
                os.kill(self.pid, kind)
                self.queued += kind == signal.SIGRTMIN
                if kind == signal.SIGSTOP:
                    time.sleep(self.random.random() / 200)
                    os.kill(self.pid, signal.SIGCONT)
            time.sleep(self.random.random() / 1000)


def heartbeat(server):
    server.stdin.write("?")
    server.stdin.flush()
    assert select.select([server.stdout], [], [], 20)[0], "the server hangs"
    answer = server.stdout.readline()
    assert answer, f"the server died with {server.wait()}: {server.stderr.read()}"
    return int(answer)


def record_once(box, server, chance):
    ending = chance.choice(ENDINGS)
    options = ["--clock", chance.choice(CLOCKS), *chance.choice(EXTRAS)]
    seconds = 0.001 + chance.random() / 25
    if ending == "duration":
        box.sprof("attach", "-q", *options, "-d", seconds, server.pid, timeout=30)
        return
    sprof = box.start_sprof("attach", "-q", *options, server.pid)
    worker = worker_of(sprof)
    time.sleep(seconds)
    if ending == "worker":
        os.kill(worker, signal.SIGTERM)
    else:
        sprof.send_signal(ending)
    errors = sprof.communicate(timeout=30)[1]
    assert not errors and sprof.returncode in (0, -signal.SIGKILL), (options, ending, errors)
    wait_until(lambda: has_ended(worker), "the worker has ended")


def soak(box, bits, rounds, seed):
    server = box.start_ready(box.build("server.c", bits))
    chance, storm = random.Random(seed), Storm(server.pid, seed)
    storm.start()
    try:
        for _ in range(rounds):
            record_once(box, server, chance)
            with storm.calm:
                wait_until(lambda: heartbeat(server) == storm.queued, "every signal has arrived")
                assert is_left_alone(server.pid)
    finally:
        storm.is_over = True
        storm.join()


if __name__ == "__main__":
    rounds, seed = [int(word) for word in sys.argv[1:]] + [1000, 1][len(sys.argv) - 1:]
    for bits in WORD_SIZES:
        with tempfile.TemporaryDirectory(prefix="sprof-soak-") as directory:
            box = Box(Path(directory))
            try:
                soak(box, bits, rounds // len(WORD_SIZES), seed)
            finally:
                box.close()
    print(f"{rounds} recordings: no death, no hang, no lost signal, nothing left stopped")
