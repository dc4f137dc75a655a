import signal

# A shell's `&` leaves SIGINT ignored, and the tools that a test interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
