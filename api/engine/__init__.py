"""What does the work: warm child processes, and the worker that feeds them stored jobs."""
