"""The fixtures of the profiles suite."""
