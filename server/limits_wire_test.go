package server

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/models/modelstest"
)

func TestLimitsOfHeaders(t *testing.T) {
	// net/http reads 4 KiB at a time, and allows that much more.
	for size, want := range map[int]int{256 << 10: http.StatusNotFound, 260<<10 + 1: http.StatusRequestHeaderFieldsTooLarge} {
		converse(t, http.NotFound, func(t *testing.T, conn net.Conn) {
			const request = "GET / HTTP/1.1\r\nHost: a\r\nX-Long: %s\r\n\r\n"
			go func() { _, _ = fmt.Fprintf(conn, request, letters(size-len(request)+len("%s"))) }()
			reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if stopAt(t, err); reply.StatusCode != want {
				t.Errorf("%d bytes got %s, want %d", size, reply.Status, want)
			}
		})
	}
}

func TestLimitsOfAPoolsName(t *testing.T) {
	t.Parallel()
	s := idleSite(t, modelstest.SQLite(t))
	for size, refused := range map[int]bool{63: false, 64: true} {
		// The site has no engines, so each is refused for that too.
		if _, body := s.ask(`POST /pools {"engine": "docker", "name": "` + letters(size) + `"}`); strings.Contains(body, "63") != refused {
			t.Errorf("%d characters got %s", size, body)
		}
	}
}
