"""The variables that the administrator gives to every job."""

from minicondor.config import Config
from minicondor.model.arguments import QuotingError
from minicondor.model.environment import split_either_environment


def default_environment(config: Config) -> dict[str, str]:
    """The job's own `environment` overrides these."""
    knob = "STARTER_JOB_ENVIRONMENT"
    try:
        return split_either_environment(config.text(knob))
    except QuotingError as error:
        raise config.error(knob, f"in {knob}, {error}") from None
