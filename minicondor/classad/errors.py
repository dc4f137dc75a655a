"""What the ClassAd library raises. Evaluation gives `Value.Error` instead, and notes why."""

from minicondor.errors import MinicondorError

_CONTEXT = 60  # characters shown on each side of a fault in a long line
_last_error = ""


def lastError() -> str:
    """Why an expression was last refused or gave `error`, in any thread. At first it is empty."""
    return _last_error


def note_error(reason: str) -> None:
    global _last_error
    _last_error = reason


class ClassAdException(MinicondorError):
    """Text or a value that cannot be part of a ClassAd."""


class ClassAdSyntaxError(ClassAdException):
    """`text` is wrong at index `offset`, because of `reason`."""

    def __init__(self, reason: str, text: str, offset: int) -> None:
        super().__init__(reason, text, offset)
        self.reason = reason
        self.text = text
        self.offset = offset
        note_error(reason)

    def __str__(self) -> str:
        before = self.text[: self.offset].rpartition("\n")[2]
        after = self.text[self.offset :].partition("\n")[0].rstrip()
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(after) > _CONTEXT:
            after = after[:_CONTEXT] + "..."
        shown = "".join(char if char.isprintable() else " " for char in before + after)
        line = self.text.count("\n", 0, self.offset) + 1
        place = f"line {line}: " if "\n" in self.text else ""
        return f"{place}{self.reason}\n    {shown}\n    {' ' * len(before)}^"
