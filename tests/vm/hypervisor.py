"""A private libvirt host for tests: session daemons with no privileges, no KVM and no networks."""

import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from spotweb.drivers.libvirt.options import NO_NETWORK
from tests.drivers.contract import GUEST_SCRIPT

HERE = Path(__file__).parent
KERNEL_ARGS = "root=/dev/vda rw console=ttyS0 quiet no_timer_check cryptomgr.notests"
CONSOLE_FILE_BYTES = 256 * 1024


def debian_image():
    """The inventory keys of the test guest. It is cached in the temp folder, which QEMU's user can read."""
    build = HERE / "build-image.sh"
    sources = b"".join(path.read_bytes() for path in (build, GUEST_SCRIPT, *sorted(HERE.glob("guest/*"))))
    cache = Path(tempfile.gettempdir(), f"spotweb-test-image-{hashlib.sha256(sources).hexdigest()[:12]}")
    if not cache.exists():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o755)
            subprocess.run([build, folder], check=True)
            Path(folder).rename(cache)
    return {
        "path": str(cache / "debian.qcow2"),
        "kernel": str(cache / "kernel"),
        "initrd": str(cache / "initrd"),
        "kernel_args": KERNEL_ARGS,
    }


class Hypervisor:
    def __init__(self):
        # Short, since the paths of QEMU's sockets are limited.
        self.home = Path(tempfile.mkdtemp(prefix="vm"))
        self.storage = self.home / "servers"
        self.uri = f"qemu+unix:///session?socket={self.home}/libvirt/libvirt-sock"
        self.options = {"uri": self.uri, "storage_path": str(self.storage), "network": NO_NETWORK, "kvm": False}
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())

    def __enter__(self):
        for folder in ("libvirt", "drivers"):
            (self.home / folder).mkdir()
        for name in ("qemu", "storage"):
            module = next(Path("/usr/lib").glob(f"*/libvirt/connection-driver/libvirt_driver_{name}.so"))
            (self.home / "drivers" / module.name).symlink_to(module)
        (self.home / "libvirt/qemu.conf").write_text("max_core = 0\n")
        (self.home / "libvirt/virtlogd.conf").write_text(f"max_size = {CONSOLE_FILE_BYTES}\n")
        for path in (self.home, self.home / "libvirt"):
            os.chown(path, self.user.pw_uid, self.user.pw_gid)
        with (self.home / "daemons.log").open("w") as log:
            # tini adopts and reaps the daemons and every QEMU, so all of them can be found and stopped.
            self.reaper = subprocess.Popen(
                ["tini", "-s", "--", "sh"],
                env={
                    **dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(self.home)),
                    "PATH": "/usr/sbin:/usr/bin",
                    "LIBVIRT_DRIVER_DIR": str(self.home / "drivers"),
                },
                cwd=self.home,
                user=self.user.pw_uid,
                group=self.user.pw_gid,
                extra_groups=[] if os.geteuid() == 0 else None,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        self.launch("virtlogd", "virtlogd-sock")
        self.launch("libvirtd", "libvirt-sock")
        # The first call probes QEMU, which takes seconds.
        self.virsh("capabilities")
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.reaper.communicate()
        shutil.rmtree(self.home)

    def launch(self, daemon, socket):
        socket = self.home / "libvirt" / socket
        socket.unlink(missing_ok=True)
        os.write(self.reaper.stdin.fileno(), f"({daemon} &)\n".encode())
        deadline = time.monotonic() + 30
        while not socket.exists():
            assert time.monotonic() < deadline, (self.home / "daemons.log").read_text()
            time.sleep(0.02)

    @contextmanager
    def down(self):
        daemon = self.process("libvirtd")
        daemon.kill()
        daemon.wait()
        try:
            yield
        finally:
            self.launch("libvirtd", "libvirt-sock")
            self.virsh("capabilities")

    def virsh(self, *arguments):
        return subprocess.check_output(["virsh", "-q", "-c", self.uri, *map(str, arguments)], text=True).strip()

    def remains(self, server_id):
        """The domains, pools and files that bear this id."""
        names = [*self.virsh("list", "--all", "--name").split(), *self.virsh("pool-list", "--all", "--name").split()]
        return [name for name in (*names, *map(str, self.storage.rglob("*"))) if server_id in name]

    def folder(self, server_id):
        (folder,) = self.storage.glob(f"*-{server_id}")
        return folder

    def process(self, text):
        """Our one daemon or QEMU with this in its command line."""
        (process,) = (process for process in self.processes() if text in " ".join(process.cmdline()))
        return process

    def processes(self):
        return [child for child in psutil.Process(self.reaper.pid).children() if child.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGCONT)
