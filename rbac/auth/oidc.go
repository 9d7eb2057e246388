package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// providerTimeout is about as long as a person waits for a page.
const providerTimeout = 15 * time.Second

// ErrOtherFlow means that a provider's answer is not for the browser that brought it.
var ErrOtherFlow = errors.New("this sign-in has expired, or was started in another browser")

// Provider is an OpenID Connect provider. It is first contacted at the first
// sign-in, so that the server starts while it is down.
type Provider struct {
	Issuer, ClientID, ClientSecret, RedirectURL string
	// Scopes are asked for beside openid.
	Scopes                     []string
	UsernameClaim, GroupsClaim string

	discovered atomic.Pointer[oidc.Provider]
}

// Flow is the secrets of one sign-in, which its browser keeps meanwhile.
type Flow struct{ State, Nonce, Verifier string }

// Identity is whom a provider vouches for. Only Issuer and Subject identify.
type Identity struct {
	Issuer, Subject, Username string
	Groups                    []string
}

func withProviderClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	found := p.discovered.Load()
	if found == nil {
		var err error
		if found, err = oidc.NewProvider(ctx, p.Issuer); err != nil {
			return nil, nil, fmt.Errorf("discover the provider: %w", err)
		}
		p.discovered.Store(found)
	}
	return found, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, RedirectURL: p.RedirectURL, Endpoint: found.Endpoint(),
		Scopes: append([]string{oidc.ScopeOpenID}, p.Scopes...),
	}, nil
}

// Begin returns the address to which the browser goes, and what it must keep.
func (p *Provider) Begin(ctx context.Context) (address string, flow Flow, err error) {
	_, config, err := p.discover(withProviderClient(ctx))
	if err != nil {
		return "", flow, err
	}
	flow = Flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return config.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), flow, nil
}

// Finish trades the code that the browser came back with for an identity.
func (p *Provider) Finish(ctx context.Context, flow Flow, state, code string) (Identity, error) {
	if !sameSecret(flow.State, state) {
		return Identity{}, ErrOtherFlow
	}
	ctx = withProviderClient(ctx)
	found, config, err := p.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return Identity{}, fmt.Errorf("trade the code: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := found.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return Identity{}, fmt.Errorf("verify the ID token: %w", err)
	}
	if !sameSecret(flow.Nonce, token.Nonce) {
		return Identity{}, ErrOtherFlow
	}
	if token.Subject == "" {
		return Identity{}, errors.New("the ID token has no subject")
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return Identity{}, err
	}
	if party, named := claims["azp"]; named && party != p.ClientID {
		return Identity{}, errors.New("the ID token was issued to another client")
	}
	identity := Identity{Issuer: p.Issuer, Subject: token.Subject, Groups: textsAt(claims, p.GroupsClaim)}
	if names := append(textsAt(claims, p.UsernameClaim), textsAt(claims, "email")...); len(names) > 0 {
		identity.Username = names[0]
	}
	return identity, nil
}

func sameSecret(want, got string) bool {
	return want != "" && subtle.ConstantTimeCompare([]byte(want), []byte(got)) == 1
}

// textsAt returns a claim that is a text or a list of them. A name with dots
// that is no claim itself is a path, as in realm_access.roles.
func textsAt(claims map[string]any, name string) (texts []string) {
	switch value := claims[name].(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			if text, ok := item.(string); ok {
				texts = append(texts, text)
			}
		}
		return texts
	}
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := claims[first].(map[string]any); ok {
		return textsAt(inner, rest)
	}
	return nil
}
