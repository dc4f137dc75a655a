"""The rule for jobs of the grid universe."""

from minicondor.errors import MinicondorError
from minicondor.model.grid import GridResource
from minicondor.submit.job import Attributes, Job


def grid_resource(job: Job) -> Attributes:
    text = job.unquoted("grid_resource")
    if job.universe() != "grid":
        if text:
            raise job.error("grid_resource", "grid_resource needs `universe = grid`")
        return {}
    if not text:
        if "my.gridresource" in job.keys:
            return {}
        raise job.error("universe", "a grid job needs a line such as `grid_resource = batch slurm`")
    try:
        GridResource.parse(text)
    except MinicondorError as error:
        raise job.error("grid_resource", str(error)) from None
    return {"GridResource": text}
