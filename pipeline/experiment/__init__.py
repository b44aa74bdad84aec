"""An experiment: its file, its grid of cells, and the problem that each cell solves."""
