"""Finding, preparing and splitting data."""
