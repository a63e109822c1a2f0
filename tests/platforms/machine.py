"""A kernel under QEMU's software emulation, with no network, that runs shell commands."""

import os
import re
import select
import subprocess
import time

CPUS = {"many-cpus": "32", "offline-cpus": "2,maxcpus=128"}
# Mitigations, self-tests and watchdogs only cost time here, or mistake a slow host for a fault.
KERNEL_ARGUMENTS = ("console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests nowatchdog "
                    "no_timer_check tsc=reliable init_on_alloc=0 "
                    "proc_mem.force_override=ptrace")  # A hardening that 6.12 knows.
BOOT_TIMEOUT = 900
COMMAND_TIMEOUT = 200


class Machine:
    def __init__(self, name, kernel, initramfs, console):
        self.name, self._console = name, console
        self._command = [
            # With a thread for each CPU, one can run into a breakpoint that another has just
            # removed from the kernel's code, and the guest panics.
            "qemu-system-x86_64", "-accel", "tcg,thread=single",
            "-cpu", "max,la57=off", "-m", "1536",
            "-smp", CPUS.get(name, "2"), "-nodefaults", "-nic", "none", "-display", "none",
            "-no-reboot", "-serial", f"file:{console}", "-serial", "stdio",
            "-kernel", kernel, "-initrd", initramfs, "-append", KERNEL_ARGUMENTS,
        ]
        self._qemu = None

    def boot_if_off(self):
        if not self._qemu:
            self._qemu = subprocess.Popen(self._command, stdin=subprocess.PIPE,
                                          stdout=subprocess.PIPE, bufsize=0)
            self._read_answer("the boot", BOOT_TIMEOUT)

    def switch_off(self):
        if self._qemu:
            with self._qemu:
                self._qemu.kill()
            self._qemu = None

    @property
    def is_on(self):
        return self._qemu is not None

    def shell(self, line):
        """Runs one line as root. Returns its output, which it must end with status 0."""
        assert "\n" not in line
        self._qemu.stdin.write(f"{line}; printf '\\n@@ %d\\n' $?\n".encode())
        output, status = self._read_answer(line, COMMAND_TIMEOUT)
        assert status == 0, f"{line}: {output}\n{self._console_tail()}"
        return output

    def _read_answer(self, what, timeout):
        """A guest that does not answer is switched off, so that the next case gets a new one."""
        deadline, answer, port = time.monotonic() + timeout, b"", self._qemu.stdout
        while not (end := re.search(rb"\n@@ (\d+)\n$", answer[-16:])):
            is_ready = select.select([port], [], [], max(0, deadline - time.monotonic()))[0]
            if not is_ready or not (more := os.read(port.fileno(), 1 << 16)):
                self.switch_off()
                raise TimeoutError(f"{self.name} did not finish {what}\n{self._console_tail()}")
            answer += more
        return answer[:-len(end[0])].decode(errors="replace"), int(end[1])

    def _console_tail(self):
        return self._console.read_text(errors="replace")[-2000:]
