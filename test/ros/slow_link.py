"""Two network namespaces of our own, joined only by a link that is slow, late and loses packets."""

import fcntl
import os
import random
import select
import shutil
import struct
import subprocess
import threading
import time
from collections import deque
from pathlib import Path

_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
_QUEUE_SECONDS = 0.3


def is_possible():
    if not (shutil.which("ip") and os.access("/dev/net/tun", os.R_OK | os.W_OK)):
        return False
    return subprocess.run(["unshare", "--net", "true"], capture_output=True, check=False).returncode == 0


class SlowLink:
    """Relays packets itself, as not every kernel has netem. `loss` may be changed while it runs."""

    def __init__(self, *, megabits, delay, loss):
        self._rate, self._delay, self.loss = megabits * 1e6 / 8, delay, loss
        self.robot, self.desk = names = [f"qsr{os.getpid()}{end}" for end in "rd"]
        self._devices, self._closing, self.bytes_carried = [], threading.Event(), 0
        for number, name in enumerate(names, 1):
            self._devices.append(os.open(Path("/dev/net/tun"), os.O_RDWR))
            fcntl.ioctl(
                self._devices[-1], _TUNSETIFF, struct.pack("16sH", name.encode(), _TUN_WITHOUT_HEADER)
            )
            inside = ["link set lo up", f"link set {name} up txqueuelen 2000"]
            inside += [f"addr add 192.0.2.{number}/24 dev {name}", f"route add 224.0.0.0/4 dev {name}"]
            for command in [
                f"netns add {name}",
                f"link set {name} netns {name}",
                *(f"-n {name} {c}" for c in inside),
            ]:
                subprocess.run(["ip", *command.split()], check=True)
        ways = [(*self._devices, 0), (*self._devices[::-1], 1)]
        self._relays = [threading.Thread(target=self._relay, args=way) for way in ways]
        for relay in self._relays:
            relay.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        for relay, name in zip(self._relays, (self.robot, self.desk), strict=True):
            relay.join()
            subprocess.run(["ip", "netns", "delete", name], check=True)
        for device in self._devices:
            os.close(device)

    def _relay(self, source, sink, seed):
        chance, under_way, free_at = random.Random(seed), deque(), 0.0
        while not self._closing.is_set():
            wait = under_way[0][0] - time.monotonic() if under_way else 0.1
            if select.select([source], [], [], max(wait, 0))[0]:
                packet, now = os.read(source, 2048), time.monotonic()
                if free_at - now < _QUEUE_SECONDS:
                    free_at = max(free_at, now) + len(packet) / self._rate
                    if chance.random() >= self.loss:
                        under_way.append((free_at + self._delay, packet))
            while under_way and under_way[0][0] <= time.monotonic():
                self.bytes_carried += os.write(sink, under_way.popleft()[1])
