"""Validated settings, the TOML files that hold them, and the plug-ins that they name."""
