"""How many more pilots the idle jobs could use."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from minicondor.classad import ClassAd


class Size(NamedTuple):
    """In the units of a slot's ad, whose attributes these are."""

    Cpus: float
    Memory: float = 0
    Disk: float = 0
    GPUs: float = 0

    @classmethod
    def of(cls, ad: ClassAd, prefix: str = "") -> "Size":
        return cls(*(ad.real(prefix + name, 0) for name in cls._fields))

    def less(self, taken: "Size") -> "Size | None":
        left = Size(*(have - need for have, need in zip(self, taken, strict=True)))
        return left if min(left) >= 0 else None


@dataclass
class _Room:
    free: Size
    slot: ClassAd | None = None

    def take(self, need: Size, job: ClassAd | None) -> bool:
        left = self.free.less(need)
        if not left or (job and self.slot and not self.slot.symmetricMatch(job)):
            return False
        self.free = left
        return True


def pilots_wanted(
    jobs: Iterable[ClassAd],
    free_slots: Iterable[ClassAd],
    pilot: Size,
    example: ClassAd | None,
    spare_cores: int,
    most: int,
) -> int:
    """For the jobs that no free slot takes. `example` is the ad of an earlier pilot, if any."""
    rooms, fresh = [_Room(Size.of(slot), slot) for slot in free_slots], list[_Room]()
    if example is not None:
        example = example.copy()
        example.update(pilot._asdict(), Requirements=True)
    needs: list[tuple[Size, ClassAd | None]] = [(Size.of(job, "Request"), job) for job in jobs]
    for need, job in [*needs, *[(Size(1), None)] * spare_cores]:
        is_placed = any(room.take(need, job) for room in (*rooms, *fresh))
        if not is_placed and len(fresh) < most and (new := _Room(pilot, example)).take(need, job):
            fresh.append(new)
    return len(fresh)
