"""What runs on each node: one executor for shim plans."""
