"""Averages vectors across a job's instances, over plain sockets."""

from __future__ import annotations

import os
import socket
import struct
import time

TIMEOUT_SECONDS = 120


class Gang:
    """Rank 0 listens at MASTER_ADDR and MASTER_PORT, and the others connect to it."""

    def __init__(self) -> None:
        self.rank = int(os.environ.get("RANK", "0"))
        self.size = int(os.environ.get("WORLD_SIZE", "1"))
        self._peers: list[socket.socket] = []
        if self.size == 1:
            return
        socket.setdefaulttimeout(TIMEOUT_SECONDS)
        address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        if self.rank == 0:
            with socket.create_server(address) as server:
                self._peers = [server.accept()[0] for _ in range(self.size - 1)]
        else:
            self._peers = [_connect(address)]

    def average(self, vector: list[float]) -> list[float]:
        """Returns the mean of every instance's vector. All must call it together."""
        layout = struct.Struct(f"!{len(vector)}d")
        if self.rank > 0:
            self._peers[0].sendall(layout.pack(*vector))
            return _receive(self._peers[0], layout)
        vectors = [vector] + [_receive(peer, layout) for peer in self._peers]
        mean = [sum(column) / self.size for column in zip(*vectors)]
        for peer in self._peers:
            peer.sendall(layout.pack(*mean))
        return mean


def _connect(address: tuple[str, int]) -> socket.socket:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        try:
            return socket.create_connection(address)
        except ConnectionRefusedError:  # rank 0 is not listening yet
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _receive(peer: socket.socket, layout: struct.Struct) -> list[float]:
    data = b""
    while len(data) < layout.size:
        chunk = peer.recv(layout.size - len(data))
        if not chunk:
            raise ConnectionResetError("Connection closed by peer")
        data += chunk
    return list(layout.unpack(data))
