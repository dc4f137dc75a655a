"""A program that prints the UUID and the MiB of each GPU that CUDA lets this process use.

It is run by its path, in a process of its own, since a faulty driver can hang or crash its caller.
"""

import ctypes
import sys
import uuid


def main() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cuda, function)(*arguments):
            sys.exit(f"{function} failed with CUDA error {status}")

    count, device, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    id = ctypes.create_string_buffer(16)
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    for ordinal in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), ordinal)
        call("cuDeviceGetUuid", id, device)
        call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        print(f"GPU-{uuid.UUID(bytes=id.raw)}", memory.value >> 20)


if __name__ == "__main__":
    main()
