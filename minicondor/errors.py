"""The one kind of exception that is meant for a person's eyes."""


class MinicondorError(Exception):
    """A fault that a user can mend. Its text names the cause and the fix; tools print it bare."""
