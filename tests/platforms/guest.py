"""What a case does in a guest: choose its rights, run programs and sprof, and read the profile."""

import base64
import itertools
import re
import shlex
import subprocess
from typing import NamedTuple

from harness import NOBODY
from initramfs import program_path

AS_USER = ("/programs/setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
# Root with Docker's default capabilities, and a filter that refuses what its default profile does.
DOCKER_CAPABILITIES = ("-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap,"
                       "+net_bind_service,+net_raw,+sys_chroot,+mknod,+audit_write,+setfcap")
AS_IN_DOCKER = ("/programs/setpriv", f"--bounding-set={DOCKER_CAPABILITIES}",
                program_path("deny.c", "-m64"), "perf_event_open,pidfd_getfd")


class Rights(NamedTuple):
    paranoid: int
    yama: int
    prefix: tuple = ()


RIGHTS = {
    "root": Rights(3, 1),
    "user": Rights(2, 0, AS_USER),
    "user-yama": Rights(2, 1, AS_USER),
    "debian": Rights(3, 0, AS_USER),
    "ubuntu": Rights(4, 1, AS_USER),
    "docker": Rights(2, 1, AS_IN_DOCKER),
}


class Process:
    """Runs in the guest. Its standard input never ends."""

    def __init__(self, machine, stem, command):
        self._machine, self._stem, self._command = machine, stem, command
        self.pid = int(machine.shell(
            f"mkfifo {stem}.in; : >{stem}.out; exec 3<>{stem}.in; "
            f"(echo 0 >/sys/fs/cgroup/case/cgroup.procs; exec {shlex.join(command)}) "
            f"<&3 3<&- >{stem}.out 2>{stem}.err & exec 3<&-; echo $!"))

    def tell(self, line=""):
        self._machine.shell(f"echo {shlex.quote(line)} 1<>{self._stem}.in")

    def wait_until(self, condition):
        """Waits for a shell command to succeed, during which this process must live."""
        self._machine.shell(
            f"until {condition} || ! kill -0 {self.pid}; do usleep 50000; done; "
            f"kill -0 {self.pid} || ! cat {self._stem}.out {self._stem}.err")

    def wait_for_lines(self, count):
        self.wait_until(f"[ $(wc -l <{self._stem}.out) -ge {count} ]")

    def wait(self, status=0):
        """Checks the exit status, as a shell gives it, unless that is None."""
        answer = self._machine.shell(
            f"wait {self.pid}; echo $?; cat {self._stem}.out; printf '\\0'; cat {self._stem}.err")
        code, _, streams = answer.partition("\n")
        result = subprocess.CompletedProcess(self._command, int(code), *streams.split("\0", 1))
        assert status in (None, result.returncode), str(result)
        return result

    def terminate(self, status=0):
        self._machine.shell(f"kill {self.pid}")
        return self.wait(status)


class Guest:
    """One case's directory and processes in a machine. It starts with root's rights."""

    def __init__(self, machine, box):
        self.shell, self._machine, self._box = machine.shell, machine, box
        self._numbers = itertools.count()
        self.shell("mkdir -m 777 /tmp/case && cd /tmp/case")
        self.become(RIGHTS["root"])

    def become(self, rights):
        self._prefix = rights.prefix
        self.shell(f"echo {rights.paranoid} >/proc/sys/kernel/perf_event_paranoid && "
                   f"echo {rights.yama} >/proc/sys/kernel/yama/ptrace_scope")

    def start(self, *command):
        words = [str(word) for word in [*self._prefix, *command]]
        return Process(self._machine, next(self._numbers), words)

    def start_ready(self, *command):
        process = self.start(*command)
        process.wait_for_lines(1)
        return process

    def sprof(self, *arguments, status=0):
        return self.start("sprof", *arguments).wait(status)

    def attach(self, target, *options):
        """Starts `sprof attach`, and returns once it is recording."""
        return self.wait_until_recording(self.start("sprof", "attach", *options, target.pid))

    def wait_until_recording(self, sprof):
        sprof.wait_until(f"{shlex.join(self._prefix)} sprof ctl {sprof.pid} resume 2>/dev/null")
        return sprof

    def doctor(self, *target):
        """What `sprof doctor` says of each subject."""
        lines = self.sprof("doctor", *target, status=None).stdout.splitlines()
        return dict(re.split(r"  +", line, maxsplit=1) for line in lines if "  " in line)

    def report(self):
        """The last recording's report. The host makes it, being much the faster."""
        profile = self._box.path / "guest.pb.gz"
        profile.write_bytes(base64.b64decode(self.shell("base64 gmon.out.pb.gz")))
        return self._box.report(profile)

    def close(self):
        if self._machine.is_on:
            self.shell("while pids=$(cat /sys/fs/cgroup/case/cgroup.procs); [ -n \"$pids\" ]; do "
                       "kill -9 $pids; done 2>/dev/null; cd /; rm -r /tmp/case")
