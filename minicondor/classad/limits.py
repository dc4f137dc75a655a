"""How large an expression may be, and how much one evaluation may cost."""

MAX_TEXT = 1_000_000  # characters in one expression, or in one ad in new syntax
MAX_TOKENS = 60_000  # names, constants, operators and brackets in it
MAX_NESTING = 200  # levels of brackets, calls and operators; `a || b || c ...` is one level
MAX_REFERENCE_DEPTH = 200  # attributes that wait for one another's value

# A step is about what one operator costs. Strings and lists are paid for by length, which also
# bounds their growth.
WORK_BUDGET = 150_000
CHARACTERS_PER_STEP = 16
REGEXP_SECONDS = 0.05  # for all the matching in one evaluation
MAX_REPEATS = 100_000  # characters in a regular expression once counted repeats are written out
