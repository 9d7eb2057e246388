package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
)

// certificateFiles is a certificate and its key, which may be replaced on disk.
type certificateFiles struct {
	certPath, keyPath string

	mu              sync.Mutex
	certPEM, keyPEM []byte
	current         *tls.Certificate
}

// TLSConfig serves the certificate in the files, as they are at each handshake.
// While they do not make a pair, as half way through a renewal, the last good
// pair stays in use.
func TLSConfig(certPath, keyPath string) (*tls.Config, error) {
	files := &certificateFiles{certPath: certPath, keyPath: keyPath}
	if err := files.reload(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, GetCertificate: files.get}, nil
}

func (f *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.reload(); err != nil {
		slog.Warn("the TLS certificate has changed and cannot be used; the earlier one stays", "error", err)
	}
	return f.current, nil
}

// reload compares content, since a copy may keep a file's time and size. It
// reports each bad state of the files once.
func (f *certificateFiles) reload() error {
	certPEM, certErr := os.ReadFile(f.certPath)
	keyPEM, keyErr := os.ReadFile(f.keyPath)
	if f.current != nil && bytes.Equal(certPEM, f.certPEM) && bytes.Equal(keyPEM, f.keyPEM) {
		return nil
	}
	f.certPEM, f.keyPEM = certPEM, keyPEM
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err == nil {
		f.current = &pair
	}
	return err
}
