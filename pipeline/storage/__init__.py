"""An experiment's folder: the manifest, the result tables, checkpoints and shared stages."""
