"""The knob table, a section to a module: its docstring is the title and `KNOBS` the rows."""
