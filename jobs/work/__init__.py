"""The things that a task can run: cells, feature shards, a model's members and the report."""
