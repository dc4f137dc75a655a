"""docs/submit.md says what is so."""

from pathlib import Path

from minicondor.model.arguments import job_arguments
from minicondor.submit.commands import COMMANDS

MANUAL = (Path(__file__).parents[2] / "docs" / "submit.md").read_text("utf-8")


def test_every_command_is_listed():
    assert [command.name for command in COMMANDS if f"`{command.name}`" not in MANUAL] == []


def test_the_first_example(desk):
    jobs = desk.submit_file(MANUAL.split("```")[1])
    assert [job_arguments(job) for job in jobs] == [
        ["--city", city, "--seed", seed] for city in ("Bern", "New York") for seed in "01"
    ]
    assert desk.warnings == []
