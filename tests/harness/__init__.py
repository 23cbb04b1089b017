"""What the end-to-end suites are built on. The fixtures are in conftest.py."""
