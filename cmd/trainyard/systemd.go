package main

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
)

// tellSystemdReady lets `systemctl start` wait for the migrations, and fail if the server does.
func tellSystemdReady() {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", socket)
	if err == nil {
		_, err = io.WriteString(conn, "READY=1")
		err = errors.Join(err, conn.Close())
	}
	if err != nil {
		slog.Warn("cannot tell systemd that the server is ready", "error", err)
	}
}
