package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
)

const (
	urlVariable       = "TRAINYARD_URL"
	tokenVariable     = "TRAINYARD_TOKEN"
	workspaceVariable = "TRAINYARD_WORKSPACE"
	caFileVariable    = "TRAINYARD_CA_FILE"

	defaultAddress   = "http://127.0.0.1:8080"
	defaultWorkspace = "default"
)

// savedLogin is what `trainyard login` and `trainyard workspace use` keep.
type savedLogin struct {
	URL       string `json:"url"`
	Username  string `json:"username,omitempty"`
	Token     string `json:"token,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	CAFile    string `json:"ca_file,omitempty"`

	ExpiresAt    time.Time `json:"expires_at,omitzero"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	DeviceToken  string    `json:"device_token,omitempty"`
}

func loginPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "trainyard", "login.json"), err
}

func loadLogin() (savedLogin, error) {
	var saved savedLogin
	path, err := loginPath()
	if err != nil {
		return saved, nil // without a home folder, nothing was saved
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return savedLogin{}, fmt.Errorf("read %s: %w; `trainyard login` writes it anew", path, err)
	}
	return saved, nil
}

// signedOut returns the login without what signs its user in.
func (l savedLogin) signedOut() savedLogin {
	l.Token, l.RefreshToken, l.ExpiresAt = "", "", time.Time{}
	return l
}

// saveFor keeps the workspace in use only for the same user.
func (l savedLogin) saveFor(user client.User) error {
	if l.Username != user.Username {
		l.Username, l.Workspace = user.Username, ""
	}
	return l.save()
}

func (l savedLogin) save() error { return whileLoginLocked(l.write) }

// write replaces the file at once, with one that only this user can read.
func (l savedLogin) write() error {
	path, err := loginPath()
	if err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".login-")
	if err != nil {
		return fmt.Errorf("save the login: %w", err)
	}
	if err = errors.Join(json.NewEncoder(file).Encode(l), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("save the login: %w", err), os.Remove(file.Name()))
	}
	return nil
}

// currentLogin returns the saved login under the environment's variables. What
// was saved for one server is never sent to another.
func currentLogin() (savedLogin, error) {
	address := withScheme(os.Getenv(urlVariable))
	token := strings.TrimSpace(os.Getenv(tokenVariable))
	login, err := loadLogin()
	if err != nil && (address == "" || token == "") {
		return login, err
	}
	if address = cmp.Or(address, login.URL, defaultAddress); address != login.URL {
		login = savedLogin{URL: address}
	}
	if token != "" {
		login = login.signedOut()
		login.Token = token
	}
	login.CAFile = cmp.Or(os.Getenv(caFileVariable), login.CAFile)
	return login, nil
}

// withScheme completes an address as people type it. Only this machine is
// assumed to speak plain HTTP, since a password or token is about to be sent.
func withScheme(address string) string {
	address = strings.TrimRight(strings.TrimSpace(address), "/")
	switch {
	case address == "" || strings.Contains(address, "://"):
		return address
	case isLoopback("http://" + address):
		return "http://" + address
	default:
		return "https://" + address
	}
}

// connect returns a client for the signed-in user.
func (a *app) connect() (*client.Client, error) {
	login, err := currentLogin()
	if err != nil {
		return nil, err
	}
	if login.Token == "" {
		return nil, fmt.Errorf("you are not signed in to %s; run `trainyard login`, or set %s and %s", login.URL, urlVariable, tokenVariable)
	}
	return login.client()
}

// enter returns a client and the workspace that the command is about.
func (a *app) enter(ctx context.Context) (*client.Client, string, error) {
	api, err := a.connect()
	if err == nil {
		a.entered, err = a.chooseWorkspace(ctx, api)
	}
	return api, a.entered, err
}

func (a *app) chooseWorkspace(ctx context.Context, api *client.Client) (string, error) {
	login, err := currentLogin()
	if err != nil {
		return "", err
	}
	if chosen := cmp.Or(a.workspaceFlag, os.Getenv(workspaceVariable), login.Workspace); chosen != "" {
		return chosen, nil
	}
	names, err := workspaceNames(ctx, api)
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("you belong to no workspace; ask an admin to add you with `trainyard member add`")
	case len(names) == 1:
		return names[0], nil
	case slices.Contains(names, defaultWorkspace):
		return defaultWorkspace, nil
	}
	return "", UsageError("choose a workspace with -w, or once with `trainyard workspace use`: %s", strings.Join(names, ", "))
}

func workspaceNames(ctx context.Context, api *client.Client) ([]string, error) {
	list, err := api.Workspaces(ctx)
	var names []string
	for _, workspace := range list.Workspaces {
		names = append(names, workspace.Name)
	}
	return names, err
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}
