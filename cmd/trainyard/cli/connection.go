package cli

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/trainyard/trainyard/client"
)

// client returns a client of the login's server, which renews the token by itself.
func (l savedLogin) client() (*client.Client, error) {
	var options []client.Option
	if l.RefreshToken != "" {
		session := client.Session{Token: l.Token, ExpiresAt: l.ExpiresAt, RefreshToken: l.RefreshToken}
		options = append(options, client.WithSession(session, keepRenewed))
	}
	if l.CAFile != "" {
		roots, err := readRoots(l.CAFile)
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithRootCAs(roots))
	}
	return client.New(l.URL, l.Token, options...)
}

func readRoots(path string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the CA file: %w; name another in %s, or with `trainyard login --ca-file`", err, caFileVariable)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("the CA file %s holds no certificate in PEM form; it needs a block that starts with -----BEGIN CERTIFICATE-----", path)
	}
	return roots, nil
}

// keepRenewed saves a new token, unless another process has meanwhile signed
// out or in. If it cannot, the next command only has to renew again.
func keepRenewed(session client.Session) {
	_ = whileLoginLocked(func() error {
		saved, err := loadLogin()
		if err != nil || saved.RefreshToken != session.RefreshToken {
			return err
		}
		saved.Token, saved.ExpiresAt = session.Token, session.ExpiresAt
		return saved.write()
	})
}

// whileLoginLocked makes the processes that write the login take turns.
func whileLoginLocked(change func() error) error {
	path, err := loginPath()
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		defer func() { _ = folder.Close() }()
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) // some network folders have no locks, and each write is whole anyway
	}
	return change()
}
