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

    def minus(self, taken: "Size") -> "Size | None":
        left = Size(*(have - need for have, need in zip(self, taken, strict=True)))
        return left if min(left) >= 0 else None


@dataclass
class _FreeResources:
    free: Size
    slot: ClassAd | None = None

    def take(self, need: Size, job: ClassAd | None) -> bool:
        left = self.free.minus(need)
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
    max_pilots: int,
) -> int:
    """For the jobs that no free slot takes. `example` is the ad of an earlier pilot, if any."""
    existing = [_FreeResources(Size.of(slot), slot) for slot in free_slots]
    new_pilots = list[_FreeResources]()
    if example is not None:
        example = example.copy()
        example.update(pilot._asdict(), Requirements=True)
    needs: list[tuple[Size, ClassAd | None]] = [(Size.of(job, "Request"), job) for job in jobs]
    for need, job in [*needs, *[(Size(1), None)] * spare_cores]:
        is_placed = any(free.take(need, job) for free in (*existing, *new_pilots))
        if (
            not is_placed
            and len(new_pilots) < max_pilots
            and (new := _FreeResources(pilot, example)).take(need, job)
        ):
            new_pilots.append(new)
    return len(new_pilots)
