"""An experiment: its file, its grid of cells, and the problem that each cell solves.

It names every application and approach, so it cannot lie in `config/`.
"""
