package sshlogin

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Config is all that a login uses: no agent, no ~/.ssh, no password.
type Config struct {
	// Address is a host, or a host and a port.
	Address, User string
	// Key is a private key without a passphrase, as ssh-keygen writes it.
	Key string
	// HostKeys has one trusted key a line: from known_hosts or ssh-keyscan, from a
	// .pub file, or a SHA256: fingerprint. Host names in the lines are not compared.
	// With none, every login fails with an error that shows the host's fingerprint.
	HostKeys string
}

// ParseTarget splits "user@host:port", which may start with ssh:// and lack the port.
func ParseTarget(target string) (user, address string, err error) {
	target = strings.TrimPrefix(target, "ssh://")
	at := strings.LastIndexByte(target, '@')
	if at > 0 {
		user, address = target[:at], withPort(target[at+1:])
	}
	host, port, _ := net.SplitHostPort(address) // both are empty on an error
	if number, _ := strconv.ParseUint(port, 10, 16); host == "" || number == 0 || port != strconv.Itoa(int(number)) || strings.ContainsAny(target, "/ \t\r\n") {
		return "", "", errors.New("write it as user@host, or user@host:port")
	}
	return user, address, nil
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), "22")
}

// CheckKey says what is wrong with a Config's Key.
func CheckKey(key string) error {
	_, err := parseKey(key)
	return err
}

// CheckHostKeys says what is wrong with a Config's HostKeys.
func CheckHostKeys(text string) error {
	_, err := parseHostKeys(text)
	return err
}

func parseKey(key string) (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(strings.TrimSpace(key) + "\n"))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("the key has a passphrase: make one for Trainyard alone, with ssh-keygen -t ed25519 -N ''")
	}
	if err != nil {
		return nil, errors.New("give a private key, from its BEGIN line to its END line, not the .pub file")
	}
	return signer, nil
}

// hostKeys holds fingerprints.
type hostKeys struct {
	trusted, authorities, revoked []string
	// types has the types of the keys that were given whole.
	types []string
}

func parseHostKeys(text string) (keys hostKeys, err error) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if strings.HasPrefix(line, "SHA256:") && len(line) == len("SHA256:")+43 {
			keys.trusted = append(keys.trusted, line)
			continue
		}
		marker, _, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil {
			marker, _, key, _, _, err = ssh.ParseKnownHosts([]byte("* " + line))
		}
		if err != nil {
			return keys, fmt.Errorf("line %d is not a host key: give what ssh-keyscan prints, or a fingerprint that starts with SHA256", i+1)
		}
		switch fingerprint := ssh.FingerprintSHA256(key); marker {
		case "revoked":
			keys.revoked = append(keys.revoked, fingerprint)
		case "cert-authority":
			keys.authorities = append(keys.authorities, fingerprint)
		default:
			keys.trusted, keys.types = append(keys.trusted, fingerprint), append(keys.types, key.Type())
		}
	}
	return keys, nil
}

// algorithms puts first those of the trusted keys, since a host shows only one of its keys.
func (k hostKeys) algorithms() []string {
	var first, rest []string
	for _, name := range ssh.SupportedAlgorithms().HostKeys {
		keyType := name
		if name == ssh.KeyAlgoRSASHA256 || name == ssh.KeyAlgoRSASHA512 {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case strings.Contains(name, "-cert-"):
			if len(k.authorities) > 0 {
				first = append(first, name)
			}
		case slices.Contains(k.types, keyType):
			first = append(first, name)
		case name == ssh.KeyAlgoED25519: // the one whose fingerprint OpenSSH shows
			rest = slices.Insert(rest, 0, name)
		default:
			rest = append(rest, name)
		}
	}
	return append(first, rest...)
}

func (k hostKeys) check(address string, remote net.Addr, key ssh.PublicKey) error {
	among := func(list []string, key ssh.PublicKey) bool {
		fingerprint := ssh.FingerprintSHA256(key)
		return slices.Contains(list, fingerprint) && !slices.Contains(k.revoked, fingerprint)
	}
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
		checker := ssh.CertChecker{IsHostAuthority: func(signer ssh.PublicKey, _ string) bool { return among(k.authorities, signer) }}
		if checker.CheckHostKey(address, remote, certificate) == nil && !slices.Contains(k.revoked, ssh.FingerprintSHA256(key)) {
			return nil
		}
	}
	if among(k.trusted, key) {
		return nil
	}
	return &HostKeyError{Address: address, Type: key.Type(), Fingerprint: ssh.FingerprintSHA256(key)}
}

// HostKeyError says that a host showed a key that is not trusted. Nothing was sent to it.
type HostKeyError struct{ Address, Type, Fingerprint string }

func (e *HostKeyError) Error() string {
	return fmt.Sprintf("%s showed an unknown host key, %s %s. If ssh-keygen -l -f on the host's own key file gives the same fingerprint, add it to the pool's host keys",
		e.Address, e.Type, e.Fingerprint)
}

// KeyError says that a host did not accept the key.
type KeyError struct {
	Address, User, Fingerprint string
	// PublicKey is a line for authorized_keys.
	PublicKey string
}

func (e *KeyError) Error() string {
	return fmt.Sprintf("%s does not let %s log in with the key %s. Check the user's name, and add this line to that user's ~/.ssh/authorized_keys: %s",
		e.Address, e.User, e.Fingerprint, e.PublicKey)
}
