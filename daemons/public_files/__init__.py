"""The web server for `public_input_files`. It is all in `public_files`."""
