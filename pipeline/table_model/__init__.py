"""What `onmar templates fit` writes: one template, and a member trained from it on each shard of a table.

It uses `storage/`, so it cannot lie in `templates/`.
"""
