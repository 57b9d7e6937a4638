"""What outlives a process: jobs, their schedules and the queue, in SQLite or PostgreSQL."""
