"""A shadow stands in for a claim's jobs on the submit host, with their owner's rights."""
