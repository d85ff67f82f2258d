"""A guest's files on its host, reached only through libvirt's storage API.

Each guest has a directory pool of its own. Everything in it is ours to delete, rotated console logs included, and
libvirt, which rescans a whole pool after each upload, never trips over another guest's files.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import PurePosixPath
from uuid import UUID
from xml.etree.ElementTree import Element

import libvirt

from spotweb.drivers.libvirt.link import ignoring
from spotweb.drivers.libvirt.markup import document, tag

GIB = 1024**3
# Well under the largest stream message that libvirt accepts.
CHUNK_BYTES = 128 * 1024
DISK = "disk.qcow2"
CONSOLE = "console.log"


class Storage:
    def __init__(self, connection: libvirt.virConnect, name: str, uuid: UUID, parent: str) -> None:
        self.connection = connection
        self.name = name
        self.uuid = str(uuid)
        self.parent = parent

    def disk(self, image: str, gib: int, *, used_before: bool) -> str:
        """The path of the guest's overlay on `image`, made if need be."""
        volume = self._volume(DISK)
        if volume is None:
            if used_before:
                raise FileNotFoundError(f"the server's disk is missing from the storage pool {self.name}")
            # With no capacity given it takes the image's size. A smaller one would cut off the file system.
            backing = tag("backingStore", tag("path", image), tag("format", type="qcow2"))
            volume = self._create(DISK, "qcow2", backing)
        _, capacity, _ = volume.info()
        if capacity < gib * GIB:
            volume.resize(gib * GIB)
        elif gib and capacity > gib * GIB and not used_before:
            volume.delete()
            raise ValueError(f"the image needs a disk of {capacity / GIB:.1f} GiB, but the plan has {gib} GiB")
        return volume.path()

    def console_log(self) -> str:
        return (self._volume(CONSOLE) or self._create(CONSOLE, "raw", tag("capacity", 0))).path()

    def put(self, name: str, content: bytes) -> str:
        """Write a file, replacing any of that name, and return its path."""
        if old := self._volume(name):
            old.delete()
        volume = self._create(name, "raw", tag("capacity", len(content)))
        with self._stream() as stream:
            volume.upload(stream, 0, len(content))
            for offset in range(0, len(content), CHUNK_BYTES):
                stream.send(content[offset : offset + CHUNK_BYTES])
        return volume.path()

    def console_tail(self, limit: int) -> bytes:
        with ignoring(
            libvirt.VIR_ERR_NO_STORAGE_POOL, libvirt.VIR_ERR_NO_STORAGE_VOL, libvirt.VIR_ERR_OPERATION_INVALID
        ):
            volume = self.connection.storagePoolLookupByUUIDString(self.uuid).storageVolLookupByName(CONSOLE)
            _, _, size = volume.infoFlags(libvirt.VIR_STORAGE_VOL_GET_PHYSICAL)
            with self._stream() as stream:
                volume.download(stream, max(0, size - limit), limit)
                return b"".join(iter(lambda: stream.recv(limit), b""))
        return b""

    def remove(self) -> None:
        if self._find_pool() is None:
            return
        for volume in self._pool.listAllVolumes():
            volume.delete()
        self._pool.destroy()
        self._pool.delete()
        self._pool.undefine()

    @cached_property
    def _pool(self) -> libvirt.virStoragePool:
        """The pool, started and freshly scanned. Made on first use."""
        pool = self._find_pool()
        if pool is None:
            target = tag("target", tag("path", str(PurePosixPath(self.parent, self.name))))
            xml = document("pool", tag("name", self.name), tag("uuid", self.uuid), target, type="dir")
            # Transient until its folder exists, so that a mistaken `storage_path` does not stick to the server.
            pool = self.connection.storagePoolCreateXML(xml, libvirt.VIR_STORAGE_POOL_CREATE_WITH_BUILD)
        elif pool.isActive():
            pool.refresh()
        else:
            pool.create(libvirt.VIR_STORAGE_POOL_CREATE_WITH_BUILD)
        if not pool.isPersistent():
            self.connection.storagePoolDefineXML(pool.XMLDesc())
        pool.setAutostart(True)
        return pool

    def _find_pool(self) -> libvirt.virStoragePool | None:
        with ignoring(libvirt.VIR_ERR_NO_STORAGE_POOL):
            return self.connection.storagePoolLookupByUUIDString(self.uuid)
        return None

    def _volume(self, name: str) -> libvirt.virStorageVol | None:
        with ignoring(libvirt.VIR_ERR_NO_STORAGE_VOL):
            return self._pool.storageVolLookupByName(name)
        return None

    def _create(self, name: str, file_format: str, source: Element) -> libvirt.virStorageVol:
        target = tag("target", tag("format", type=file_format), tag("permissions", tag("mode", "0600")))
        if file_format == "qcow2":
            # libvirt's default is the old qcow2 version, which cannot give discarded space back in an overlay.
            target.append(tag("compat", "1.1"))
        return self._pool.createXML(document("volume", tag("name", name), source, target))

    @contextmanager
    def _stream(self) -> Iterator[libvirt.virStream]:
        stream = self.connection.newStream()
        try:
            yield stream
        except libvirt.libvirtError:
            # An open stream would keep its connection open too.
            with suppress(libvirt.libvirtError):
                stream.abort()
            raise
        stream.finish()
