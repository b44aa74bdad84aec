"""The report's figures. Each function draws on a new figure and returns it."""
