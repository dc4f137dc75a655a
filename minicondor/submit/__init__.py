"""From a submit description to job ads, with no daemon.

    description = Description(config, folder=folder, warn=warnings.append)
    description.read_file("job.sub")
    clusters = description.clusters(itertools.count(1).__next__)

`description` reads the text and `queue` its queue statements. `cluster_builder` then makes each
job's attributes by applying rules to a `job.Job`: one for each plain row of the table in
`commands`, and those in `program`, `containers`, `files`, `resources` and `policy` for commands
that work together. `requirements` adds the implied tests, `item_lists` splits the rows of `queue
... from` and `tables` those of a CSV file, `filesystem` caches file lookups, and `macro_lint` and
`expression_lint` warn of likely mistakes.
"""

from minicondor.submit.description import Description as Description
from minicondor.submit.queue import Queue as Queue
from minicondor.submit.queue import QueueStatement as QueueStatement
