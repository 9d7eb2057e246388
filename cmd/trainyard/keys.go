package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service/access"
)

// keyPath is the file of secret keys, unless a setting gives the key itself.
func (c *config) keyPath() string {
	return cmp.Or(c.secretKeyFile, filepath.Join(c.dataDir, secretKeyName))
}

// keysIn reads a key file: the current key, and then previous ones, one a line.
func keysIn(text string) (secrets []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			secrets = append(secrets, line)
		}
	}
	return secrets
}

func (c *config) keyring() (*auth.Keyring, error) {
	text, source := c.secretKey, "the settings"
	var err error
	if c.secretKeyFile != "" {
		var data []byte
		data, err = os.ReadFile(c.secretKeyFile)
		text, source = string(data), c.secretKeyFile
	} else if text == "" {
		source = c.keyPath()
		text, err = keptValue(source, auth.NewSecret)
	}
	if err != nil {
		return nil, unreadableKey(err)
	}
	return c.keyringOf(source, keysIn(text))
}

func unreadableKey(err error) error {
	return fmt.Errorf("read the secret key: %w; run this as the server's user, and let that user read the file", err)
}

func (c *config) keyringOf(source string, secrets []string) (*auth.Keyring, error) {
	if len(secrets) == 0 {
		secrets = []string{""} // refused below, with advice
	}
	keys, err := auth.NewKeyring(secrets[0], slices.Concat(secrets[1:], c.previousKeys)...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return keys, nil
}

const runnerTokenPurpose = "runner token"

func previousRunnerKeys(keys *auth.Keyring) (derived [][]byte) {
	for _, key := range keys.Previous() {
		derived = append(derived, key.Derive(runnerTokenPurpose))
	}
	return derived
}

func rotateKeyCommand() *cobra.Command {
	c := newConfig()
	var drop bool
	cmd := &cobra.Command{
		Use:   "rotate-key",
		Short: "Replace the secret key, and keep the old one for what it signed",
		Long: "Put a new secret key at the head of the key file. From its next start the server signs with it, and\n" +
			"encrypts stored secrets again. Sessions and running jobs go on, under the previous keys.\n\n" +
			"Later, with the server stopped, --drop-previous removes those keys. It refuses while a job runs.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.load(); err != nil {
				return err
			}
			return rotateKey(cmd, c, drop)
		},
	}
	c.offer(cmd.Flags(), "config", "data-dir", "database", "secret-key-file")
	cmd.Flags().BoolVar(&drop, "drop-previous", false, "make no new key, and remove the previous ones")
	return cmd
}

func rotateKey(cmd *cobra.Command, c *config, drop bool) (err error) {
	if c.secretKey != "" {
		return errors.New("the key comes from TRAINYARD_SECRET_KEY or the config file, which this cannot change.\n" +
			"Move it to TRAINYARD_PREVIOUS_SECRET_KEYS, set a new one (openssl rand -hex 32), and restart the server")
	}
	path, err := filepath.EvalSymlinks(c.keyPath())
	if err != nil {
		return fmt.Errorf("cannot find the key file: %w\n%s", err, howToReachServer("--secret-key-file"))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	secrets := keysIn(string(data))
	if !drop {
		secrets = slices.Insert(secrets, 0, auth.NewSecret())
	}
	keys, err := c.keyringOf(path, secrets)
	if err != nil {
		return err
	}
	db, err := c.openExistingDatabase(cmd.Context())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	account := access.New(db, keys)
	action, news := "key.rotate", "The new key is %s. Restart the server to use it; nobody is signed out, and jobs go on.\n"
	if drop {
		// A running server may still sign and encrypt with a previous key.
		lock, err := claimDataDir(c.dataDir)
		if err != nil {
			return fmt.Errorf("stop the server first: %w", err)
		}
		defer func() { _ = lock.Close() }() // it holds nothing to save
		if err := outgrowPreviousKeys(cmd.Context(), db, account); err != nil {
			return err
		}
		secrets, action, news = secrets[:1], "key.drop_previous", "Only the key %s is left in the file.\n"
	}
	if err := replaceFile(path, strings.Join(secrets, "\n")); err != nil {
		return fmt.Errorf("write the key file: %w", err)
	}
	cmd.PrintErrf(news, keys.ID())
	return account.AuditKeys(cmd.Context(), action)
}

func outgrowPreviousKeys(ctx context.Context, db *models.DB, account *access.Service) error {
	// Which key signed a runner's token is not recorded.
	if live, err := db.Read(ctx).CountLiveAttempts(); err != nil {
		return err
	} else if live > 0 {
		return fmt.Errorf("jobs are running (%d), and may need a previous key; start the server, and try again once they have ended", live)
	}
	return account.Reencrypt(ctx)
}
