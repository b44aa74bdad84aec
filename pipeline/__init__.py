"""One cell's science. Nothing here knows of schedulers or reports."""
