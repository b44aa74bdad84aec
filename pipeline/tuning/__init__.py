"""The parts of `Tuner`: the user's functions, their states, the workers that run them, and what is stored."""
