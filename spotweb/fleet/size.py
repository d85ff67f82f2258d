from typing import NamedTuple


class Size(NamedTuple):
    """What a running server takes from its host. Disk is apart: a stopped server keeps it."""

    vcpus: int = 0
    memory_mib: int = 0
    gpus: int = 0

    def plus(self, other: Size) -> Size:
        return Size(self.vcpus + other.vcpus, self.memory_mib + other.memory_mib, self.gpus + other.gpus)

    def minus(self, other: Size) -> Size:
        return Size(self.vcpus - other.vcpus, self.memory_mib - other.memory_mib, self.gpus - other.gpus)

    def times(self, count: int) -> Size:
        return Size(self.vcpus * count, self.memory_mib * count, self.gpus * count)

    def fits(self, room: Size) -> bool:
        """Room can be negative where more is promised than is free. That only matters to those who need it."""
        return self.vcpus <= room.vcpus and self.memory_mib <= room.memory_mib and self.gpus <= max(room.gpus, 0)

    def count_in(self, room: Size) -> int:
        return max(0, min(has // needs for needs, has in zip(self, room, strict=True) if needs))
