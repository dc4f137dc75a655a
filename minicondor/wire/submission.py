"""The messages that follow a Submit request. The client and the gateway both send these."""

from collections.abc import Iterator

from minicondor.errors import MinicondorError
from minicondor.model.cluster import Cluster
from minicondor.wire.frames import MAX_PAYLOAD
from minicondor.wire.queue import ClusterAd, ProcAds

JOBS_PER_MESSAGE = 500


class SubmissionMessages:
    """Send each of these and then Commit. Pass one that is too large to `split`, and carry on."""

    def __init__(self, clusters: list[Cluster]) -> None:
        self._clusters = clusters
        self._stack: list[ProcAds] = []

    def __iter__(self) -> Iterator[ClusterAd | ProcAds]:
        for cluster in self._clusters:
            yield ClusterAd(cluster.id, cluster.ad)
            for start in range(0, len(cluster.procs), JOBS_PER_MESSAGE):
                yield ProcAds([ad.own() for ad in cluster.procs[start : start + JOBS_PER_MESSAGE]])
                while self._stack:
                    yield self._stack.pop()

    def split(self, message: ClusterAd | ProcAds) -> None:
        """Its two halves come next. A single ad cannot be split, so that is an error."""
        ads = message.ads if isinstance(message, ProcAds) else [message.ad]
        if half := len(ads) // 2:
            self._stack += ProcAds(ads[half:]), ProcAds(ads[:half])
            return
        largest = max(ads[0], key=lambda name: len(str(ads[0].lookup(name))))
        raise MinicondorError(
            f"nothing was queued: one job's attributes take more than {MAX_PAYLOAD >> 20} MiB, and "
            f"{largest} is the largest; put such data in a file, and name it in "
            "transfer_input_files"
        ) from None
