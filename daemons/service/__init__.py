"""What every daemon does: advertise, keep alive, shut down, and keep a database."""
