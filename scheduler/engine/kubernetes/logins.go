package kubernetes

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/scheduler/engine/container"
)

// logins are by container.RegistryOf.
type logins = map[string]container.Login

// dockerConfig is what a pull secret holds.
type dockerConfig struct {
	Auths map[string]dockerAuth `json:"auths"`
}

type dockerAuth struct {
	Username string `json:"username"`
	Password string `json:"password"`
	// Auth is USER:PASSWORD.
	Auth []byte `json:"auth,omitempty"`
}

// pullSecrets returns the pool's, given the name of the one that provideLogins makes.
func (p *pool) pullSecrets(own string) (secrets []core.LocalObjectReference) {
	for _, name := range p.settings.PullSecrets {
		secrets = append(secrets, core.LocalObjectReference{Name: name})
	}
	if len(p.logins) > 0 {
		secrets = append(secrets, core.LocalObjectReference{Name: own})
	}
	return secrets
}

// provideLogins puts the pool's logins, if it has any, in a Secret as described.
func (p *pool) provideLogins(ctx context.Context, described meta.ObjectMeta) error {
	if len(p.logins) == 0 {
		return nil
	}
	config := dockerConfig{Auths: map[string]dockerAuth{}}
	for _, login := range p.logins {
		config.Auths[login.Address] = dockerAuth{Username: login.Username, Password: login.Password}
	}
	text, _ := json.Marshal(config) // strings cannot fail
	return p.api.createOnce(ctx, "secrets", described.Namespace, &core.Secret{
		ObjectMeta: described, Type: core.SecretTypeDockerConfigJson, Data: map[string][]byte{core.DockerConfigJsonKey: text},
	})
}

// loginsIn has the pool's own logins, and those of the pull secrets that it may read.
func (p *pool) loginsIn(ctx context.Context, namespace string) (logins, error) {
	known := logins{}
	for _, name := range p.settings.PullSecrets {
		var secret core.Secret
		if err := p.api.get(ctx, "secrets", namespace, name, &secret); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
		var config dockerConfig
		_ = json.Unmarshal(secret.Data[core.DockerConfigJsonKey], &config) // else there are none
		for address, entry := range config.Auths {
			if name, password, ok := strings.Cut(string(entry.Auth), ":"); ok {
				entry.Username, entry.Password = name, password
			}
			known[container.RegistryOf(address)] = container.Login{Username: entry.Username, Password: entry.Password}
		}
	}
	maps.Copy(known, p.logins)
	return known, nil
}
