package container

import (
	"errors"
	"regexp"
	"strings"
)

const (
	// Hub is the registry of images that name none, and HubAddress what a login calls it.
	Hub        = "docker.io"
	HubAddress = "https://index.docker.io/v1/"
)

// Login is for one registry.
type Login struct {
	// Address is the registry, as Docker's configuration names it.
	Address, Username, Password string
}

// RegistryOf returns the domain that images' references have for a registry's address.
func RegistryOf(address string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(address), "https://"), "http://"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return Hub
	}
	return host
}

// ParseLogins reads the setting registry_logins, by RegistryOf. Its error repeats none of the text.
func ParseLogins(text string) (map[string]Login, error) {
	logins := map[string]Login{}
	pattern := regexp.MustCompile(`^([^\s/]\S*)\s+(\S+)\s+(.+)$`)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		parts := pattern.FindStringSubmatch(line)
		if parts == nil {
			return nil, errors.New("must have HOST USER PASSWORD on each line, such as: ghcr.io alice TOKEN")
		}
		domain := RegistryOf(parts[1])
		login := Login{Address: domain, Username: parts[2], Password: parts[3]}
		if domain == Hub {
			login.Address = HubAddress
		}
		logins[domain] = login
	}
	return logins, nil
}
