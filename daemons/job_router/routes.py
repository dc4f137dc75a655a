"""JOB_ROUTER_ROUTE_<NAME>: a transform that also names a grid resource and its limits."""

from minicondor.classad import ClassAd, World
from minicondor.config import Config
from minicondor.errors import MinicondorError
from minicondor.model.grid import GridResource

from ..service.transforms import Rule, Transform


class Route(Transform):
    PREFIX = "JOB_ROUTER_ROUTE"

    def __init__(self, config: Config, name: str, world: World) -> None:
        self.name = name
        super().__init__(config, name, world)
        if self._definition.value.lstrip().startswith("["):
            raise config.error(self.knob, f"write {self.knob} as a transform, not as a ClassAd")
        try:
            rules = list(self._read(ClassAd(), macros := self._macros(ClassAd())))
            self._resource = macros.expand("$(GridResource:)").strip().strip('"')
            if not any(rule.name.lower() == "gridresource" for rule in rules):
                GridResource.parse(self._resource)
            self.max_jobs = int(macros.expand("$(MaxJobs:100)"))
            self.max_idle_jobs = int(macros.expand("$(MaxIdleJobs:50)"))
        except ValueError:
            text = f"in {self.knob}, MaxJobs and MaxIdleJobs must be whole numbers"
            raise config.error(self.knob, text) from None
        except MinicondorError as error:
            raise config.error(self.knob, f"in {self.knob}, {error}") from None

    def has_room(self, jobs: int, idle: int) -> bool:
        """A negative limit is none."""
        return not (0 <= self.max_jobs <= jobs or 0 <= self.max_idle_jobs <= idle)

    def changes_to(self, job: ClassAd) -> ClassAd | None:
        """None if the route does not take the job."""
        if self.name in job.text("RefusedByRoutes", "").split():
            return None
        routed = ClassAd({"GridResource": self._resource}).chained_to(job)
        if not self.apply(routed):
            return None
        resource = GridResource.parse(routed.text("GridResource", ""))
        return None if resource.why_unsuitable(routed) else routed.own()

    def _take(self, rule: Rule, job: ClassAd) -> bool:
        """In a route, UNIVERSE is what the job becomes, and no test."""
        if rule.verb != "universe":
            return super()._take(rule, job)
        if rule.rest.lower() not in ("grid", "9"):
            raise self._config.error(self.knob, f"in {self.knob}, UNIVERSE must be grid")
        return True


def read_routes(config: Config, world: World) -> list[Route]:
    return [Route(config, name, world) for name in config.words("JOB_ROUTER_ROUTE_NAMES")]
