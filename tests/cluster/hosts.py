"""Hosts for tests: network namespaces on one bridge, with no route to anywhere else."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

ROOT = Path(__file__).parents[2]


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


class Hosts:
    """Host 0 has the address 10.77.0.1, and so on."""

    def __init__(self, count, stack):
        self._stack, prefix = stack, f"graphc-{uuid.uuid4().hex[:8]}"
        self.switch, self.names = f"{prefix}-switch", [f"{prefix}-{n}" for n in range(count)]
        self.addresses = [f"10.77.0.{n + 1}" for n in range(count)]
        for name in (self.switch, *self.names):
            ip("netns", "add", name)
            stack.callback(ip, "netns", "delete", name)
            stack.callback(self._kill_all_in, name)
        ip("-n", self.switch, "link", "add", "bridge0", "up", "type", "bridge")
        for n, (name, address) in enumerate(zip(self.names, self.addresses, strict=True)):
            ends = f"port{n} up master bridge0 type veth peer name eth0 netns {name}"
            ip("-n", self.switch, "link", "add", *ends.split())
            ip("-n", name, "address", "add", f"{address}/24", "dev", "eth0")
            ip("-n", name, "link", "set", "eth0", "up")
            ip("-n", name, "link", "set", "lo", "up")
        self.folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        for name in self.names:  # Before their folder goes.
            stack.callback(self._kill_all_in, name)
        self.environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith("RAY_")},
            "PYTHONPATH": str(ROOT),
            "TMPDIR": self.folder,
            "RAY_AUTH_TOKEN": uuid.uuid4().hex,
        }

    def _kill_all_in(self, name):
        for pid in subprocess.check_output(["ip", "netns", "pids", name]).split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), 9)

    def command(self, host, *words):
        return ["ip", "netns", "exec", self.names[host], *map(str, words)]

    def start(self, host, *arguments, under=(), **environment):
        """Python, with pipes for its input and output."""
        process = subprocess.Popen(
            self.command(host, *under, sys.executable, "-u", *arguments),
            env=self.environment | environment,
            cwd=ROOT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def run(self, host, *arguments, **environment):
        return finish(self.start(host, *arguments, **environment))

    def power_off(self, host):
        self._kill_all_in(self.names[host])

    def unplug(self, host):
        ip("-n", self.switch, "link", "set", f"port{host}", "down")

    def listening(self, host):
        lines = subprocess.check_output(self.command(host, "ss", "-Hltn"), text=True).splitlines()
        return [re.sub(r"\[::ffff:(.*)\]", r"\1", line.split()[3]) for line in lines]


def finish(process):
    output, _ = process.communicate(timeout=400)
    assert process.returncode == 0, output
    return output


@contextlib.contextmanager
def hosts(count):
    with contextlib.ExitStack() as stack:
        yield Hosts(count, stack)


def why_unavailable():
    try:
        with hosts(1):
            return None
    except (OSError, subprocess.CalledProcessError) as error:
        return f"needs iproute2 and the right to make network namespaces ({error})"
