package server

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"
)

// networks reads addresses and networks.
func networks(texts []string) (prefixes []netip.Prefix, err error) {
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprint(ip.Unmap(), "/", ip.Unmap().BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, err
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// asSentByClient returns the request as it was before any trusted proxy: with
// the client's address, the host it asked for, and its scheme in URL.Scheme.
func (a *api) asSentByClient(c *gin.Context) *http.Request {
	request, address := *c.Request, *c.Request.URL
	request.URL, address.Scheme = &address, ""
	peer, _ := netip.ParseAddr(c.RemoteIP())
	if !slices.ContainsFunc(a.proxies, func(network netip.Prefix) bool { return network.Contains(peer.Unmap()) }) {
		return &request
	}
	// In a chain of proxies, the first value is from the one that the client spoke to.
	forwarded := func(header string) string {
		first, _, _ := strings.Cut(c.GetHeader(header), ",")
		return strings.TrimSpace(first)
	}
	if client := c.ClientIP(); client != c.RemoteIP() {
		request.RemoteAddr = net.JoinHostPort(client, "0")
	}
	if host := forwarded("X-Forwarded-Host"); host != "" {
		request.Host = host
	}
	if strings.EqualFold(forwarded("X-Forwarded-Proto"), "https") {
		address.Scheme = "https"
	}
	return &request
}
