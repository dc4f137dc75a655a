"""What crosses a connection: messages, frames and the handshake. Nothing here does any I/O."""
