"""Relays connections to the gateway, and changes one bit in each. It ends with its input.

Arguments: HOST PORT up|down|none PACKET PLACE, where PLACE is an offset or a text in that packet.
"""

import contextlib
import itertools
import socket
import sys
import threading

host, port, direction, packet, place = sys.argv[1:]


def copy(source, sink, is_faulty):
    with contextlib.suppress(OSError), source.makefile("rb") as stream:
        for number in itertools.count():
            if not (header := stream.read(5)):
                break
            data = bytearray(stream.read(int.from_bytes(header[1:])))
            if is_faulty and number == int(packet):
                data[int(place) if place.isdigit() else data.index(place.encode())] ^= 1
            sink.sendall(header + data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def accept(listener):
    while True:
        client, gateway = listener.accept()[0], socket.create_connection((host, int(port)))
        for ends in ((client, gateway, direction == "up"), (gateway, client, direction == "down")):
            threading.Thread(target=copy, args=ends, daemon=True).start()


listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=accept, args=[listener], daemon=True).start()
print(listener.getsockname()[1], flush=True)
sys.stdin.read()
