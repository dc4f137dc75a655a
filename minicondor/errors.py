"""The base class of errors that are shown to users."""


class MinicondorError(Exception):
    """An error that a user can fix. Its text names the cause and the fix, and tools print it."""
