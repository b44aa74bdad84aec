"""Meta-features that do not depend on the application."""
