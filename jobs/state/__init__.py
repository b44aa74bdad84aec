"""What a folder and its scheduler say about each piece of work."""
