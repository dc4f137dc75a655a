"""The language that configuration and submit files share.

`source` turns a file into lines that know their place, `reader` turns those into statements and
follows `if` and `include`, and `table` holds the definitions and expands `$(NAME)`, with
`template` for its syntax and `functions` for `$INT()` and similar functions.
"""
