"""Speed, memory and accuracy. Each module's docstring is its method, and `measure` gives its figures."""
