"""Planning cells, running them here or on a cluster, and the command line."""
