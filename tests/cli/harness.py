"""Builds test programs, runs sprof on them, and reads what it reports."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from host_noise import PAUSE_LOG_VARIABLE, About, HostNoise, Steal

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPROF_BUILD", ROOT / "build"))
PROGRAMS = ROOT / "tests" / "programs"
FIRST_RELEASE = ROOT / "tests" / "data" / "first_release"
WORD_SIZES = ["-m64", "-m32"]
CLOCKS = ["perf", "ptrace", "itimer"]
NOBODY = 65534
BOX_VARIABLE = "SPROF_TEST_BOX"
FULL = bool(os.environ.get("SPROF_FULL"))


def compile_program(source, *flags, compiler=None):
    """Compiles tests/programs/SOURCE, at -O2 -g unless flags say otherwise, once per build."""
    path = PROGRAMS / source
    compiler = compiler or ("g++" if path.suffix == ".cpp" else "gcc")
    command = [compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{PROGRAMS}", path, *flags]
    inputs = [path, *sorted(PROGRAMS.rglob("*.h"))]
    digest = hashlib.sha1(repr(command).encode() + b"".join(p.read_bytes() for p in inputs))
    program = BUILD / "test-programs" / digest.hexdigest()[:16] / path.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        subprocess.run([*command, "-o", partial], check=True, timeout=100)
        partial.rename(program)
    return program


def expected_calls(output):
    """What a program that uses probes/expect.h says that it called, and how often."""
    rows = [line[len("calls "):].rsplit(" ", 1) for line in output.splitlines()]
    assert rows
    return {name: int(count) for name, count in rows}


def in_one_line(text):
    return " ".join(text.split())


def tell(process, line="", answer="ready"):
    """Gives a program a line of input, and returns once it has acted on that."""
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == f"{answer}\n", last_words(process)


def last_words(process):
    return f"{process.args} ended with {process.wait(timeout=20)}: {process.stderr.read()}"


def wait_until(condition, what, timeout=20):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.005)
    return result


def thread_states(pid):
    """For each live thread, the fields of its /proc status."""
    states = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            lines = (task / "status").read_text().splitlines()
        except OSError:
            continue
        states.append({key: value.strip() for key, _, value in (x.partition(":") for x in lines)})
    return [state for state in states if state["State"][0] not in "ZX"]


def cpu_seconds_of(pid):
    """Of a process whose threads neither come nor go."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def wait_for_work(pid, seconds):
    start = cpu_seconds_of(pid)
    wait_until(lambda: cpu_seconds_of(pid) > start + seconds, f"it has worked for {seconds} s")


def is_left_alone(pid):
    states = thread_states(pid)
    return states and all(s["TracerPid"] == "0" and s["State"][0] not in "Tt" for s in states)


def children_of(pid):
    children = []
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            children += map(int, file.read_text().split())
    return children


def worker_of(front_end):
    def find():
        names = {Path(f"/proc/{c}/comm").read_text(): c for c in children_of(front_end.pid)}
        return names.get("sprof-worker\n")

    return wait_until(find, "the worker has started")


def has_ended(pid):
    try:
        return not thread_states(pid)
    except OSError:
        return True


class Report:
    """The JSON and folded views of one profile."""

    def __init__(self, box, arguments):
        self._box, self._arguments = box, arguments
        self.json = json.loads(box.sprof("report", "--format", "json", *arguments).stdout)
        self.summary = self.json["summary"]

    def function(self, name):
        found = [f for f in self.json["functions"] if f["name"] == name]
        assert found, f"no {name} among {[f['name'] for f in self.json['functions']]}"
        return found[0]

    def share(self, name, measure="total_seconds"):
        return self.function(name)[measure] / self.summary["sampled_seconds"]

    def hottest(self):
        real = [f for f in self.json["functions"] if not f["name"].startswith("[")]
        return max(real, key=lambda function: function["self_seconds"])["name"]

    def whole_share(self):
        return self.summary["complete_stacks"] / self.summary["samples"]

    def stacks(self):
        """Pairs of frames, root first, and seconds."""
        folded = self._box.sprof("report", "--format", "folded", *self._arguments).stdout
        rows = [line.rsplit(" ", 1) for line in folded.splitlines()]
        return [(stack.split(";"), int(weight) / 1e6) for stack, weight in rows]


class Box:
    """A scratch directory in which one test starts processes; close() ends and reaps them."""

    def __init__(self, path):
        self.path = path
        self.user = None
        self.prefix = []  # Goes before sprof on every command line.
        self.executable = BUILD / "sprof"
        self._processes = []
        self.host_noise = HostNoise()

    def about(self, seconds, rel=0, abs=0, steal=Steal.RAISES):
        """Like pytest's approx, for a time that a virtual machine's host can disturb."""
        noise = self.host_noise
        return About(seconds, rel * seconds + abs, steal, noise.steal_seconds(),
                     noise.paused_seconds())

    def drop_privileges(self):
        """From here on everything runs as an ordinary user, who may not see the build tree."""
        if os.geteuid() == 0:
            self.path.chmod(0o777)
            self.executable = self.copy(self.executable)
            self.user = NOBODY

    def copy(self, file, name=None):
        return Path(shutil.copy(file, self.path / (name or file.name)))

    def build(self, source, *flags, compiler=None, name=None):
        return self.copy(compile_program(source, *flags, compiler=compiler), name)

    def build_go(self, source, *flags, machine="amd64"):
        program = self.path / source.stem
        env = {"GOARCH": machine, "GOCACHE": str(BUILD / "go-cache"), "GOPATH": str(self.path)}
        self.run("go", "build", *flags, "-o", program, source, env=env)
        return program

    def start(self, *command, env=None, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        identity = dict(user=self.user, group=self.user, extra_groups=[]) if self.user else {}
        defaults = dict(cwd=self.path, text=True, errors="replace", **pipes, **identity)
        ours = {BOX_VARIABLE: str(self.path), PAUSE_LOG_VARIABLE: self.host_noise.pause_log.name}
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **ours, **(env or {})},
            start_new_session=True,
            **{**defaults, **options},
        )
        self._processes.append(process)
        return process

    def run(self, *command, status=0, input=None, timeout=100, **options):
        """Runs a command to its end, and checks its exit status unless that is None."""
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout=timeout)
        assert status in (None, process.returncode), (process.returncode, stdout, stderr)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def start_sprof(self, *arguments, **options):
        return self.start(*self.prefix, self.executable, *arguments, **options)

    def sprof(self, *arguments, **options):
        return self.run(*self.prefix, self.executable, *arguments, **options)

    def refuse_calls(self, calls):
        """From here on sprof runs under a seccomp filter that refuses these system calls."""
        self.prefix = [self.build("deny.c"), calls]

    def start_ready(self, *command, **options):
        process = self.start(*command, **options)
        assert process.stdout.readline() == "ready\n"
        return process

    def attach(self, target, *options):
        """Starts `sprof attach`, and returns once it is recording."""
        sprof = self.start_sprof("attach", *options, target.pid)

        def answers():
            assert sprof.poll() is None, sprof.stderr.read()
            return self.sprof("ctl", sprof.pid, "resume", status=None).returncode == 0

        wait_until(answers, "sprof is recording")
        return sprof

    def report(self, *arguments):
        return Report(self, arguments)

    def doctor(self, *target):
        """What `sprof doctor` says of each subject."""
        lines = self.sprof("doctor", *target).stdout.splitlines()
        return {line[:19].strip(): line[19:] for line in lines}

    def _leftovers(self):
        """sprof's worker leaves the session that it was started in, but not the directory."""
        sessions = {process.pid for process in self._processes}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError):
                is_here = Path(f"/proc/{pid}/cwd").readlink().is_relative_to(self.path.resolve())
                if pid != os.getpid() and (
                    is_here or os.getsid(pid) in sessions and not self._is_of_other_box(pid)
                ):
                    yield pid

    def _is_of_other_box(self, pid):
        """The id of a session that has ended may be another test's by now."""
        variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
        prefix = f"{BOX_VARIABLE}=".encode()
        return any(v.startswith(prefix) and v != prefix + bytes(self.path) for v in variables)

    def close(self):
        def all_have_ended():
            leftovers = list(self._leftovers())
            for pid in leftovers:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not leftovers

        for process in self._processes:
            process.kill()
        wait_until(all_have_ended, "everything that the test started has ended")
        for process in self._processes:
            with contextlib.suppress(BrokenPipeError), process:
                process.wait()
        self.host_noise.pause_log.close()


@contextlib.contextmanager
def new_box():
    with tempfile.TemporaryDirectory(prefix="sprof-test-") as directory:
        with contextlib.closing(Box(Path(directory))) as box:
            yield box


class Rig:
    """A box that builds for one word size, and records on one clock with one set of rights."""

    def __init__(self, box, clock, bits, rights):
        self.box, self.clock, self.bits = box, clock, bits
        if rights != "invoker":
            box.drop_privileges()
        if rights == "container":
            box.refuse_calls("perf_event_open,process_vm_readv")

    def build(self, source, *flags, **options):
        return self.box.build(source, self.bits, *flags, **options)

    def run(self, *arguments, **options):
        return self.box.sprof("run", "--clock", self.clock, *arguments, **options)

    def start_run(self, *arguments, **options):
        return self.box.start_sprof("run", "--clock", self.clock, *arguments, **options)

    def profile(self, *arguments, **options):
        self.run(*arguments, **options)
        return self.box.report()

    def attach(self, target, *options):
        return self.box.attach(target, "--clock", self.clock, *options)

    def attach_for(self, seconds, target, *options):
        self.box.sprof("attach", "--clock", self.clock, "-d", seconds, *options, target.pid)
        return self.box.report()
