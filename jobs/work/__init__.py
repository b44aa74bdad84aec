"""The things that a task can run: cells, feature shards, a model's members, preparation and the report."""
