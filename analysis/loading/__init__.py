"""From an experiment's folder, or anyone's table of results, to a study."""
