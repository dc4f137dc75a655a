"""Each lab's checks. A function's docstring is what the student reads."""
