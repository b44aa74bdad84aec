"""Keyframe extraction and a temporal segment network, redesigned at every epoch."""
