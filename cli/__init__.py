"""The `swot` command: one file for each subcommand."""
