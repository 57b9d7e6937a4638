"""From a job to a verified schedule, and from a schedule to its plans."""
