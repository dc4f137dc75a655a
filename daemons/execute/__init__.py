"""What the startd, the starter and the schedd's local universe share."""
