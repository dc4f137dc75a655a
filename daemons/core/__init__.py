"""What every daemon stands on: its Host, sessions, advertising, storage and supervision."""
