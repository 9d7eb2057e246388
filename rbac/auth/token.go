package auth

import (
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	tokenPurpose  = "session token"
	tokenAudience = "trainyard"
)

// Why a token is refused.
var (
	ErrExpired = errors.New("the token has expired")
	// ErrOtherKey is what replicas with different secret keys see of each other's tokens.
	ErrOtherKey = errors.New("the token was signed with a secret key that this server does not have")
	ErrInvalid  = errors.New("the token is not valid")
)

// SignToken returns a JWT that names a session. It carries no rights: those
// are read from the database on each request.
func (k *Keyring) SignToken(sessionID string, expires time.Time) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		ID:        sessionID,
		Audience:  jwt.ClaimStrings{tokenAudience},
		ExpiresAt: jwt.NewNumericDate(expires),
	})
	token.Header["kid"] = k.ID()
	return token.SignedString(k.Derive(tokenPurpose))
}

// VerifyToken returns the session that a token names, or ErrExpired,
// ErrOtherKey or ErrInvalid.
func (k *Keyring) VerifyToken(token string) (sessionID string, err error) {
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(token, &claims, k.tokenKey,
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithAudience(tokenAudience),
		jwt.WithExpirationRequired(), jwt.WithStrictDecoding())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return "", ErrExpired
	case errors.Is(err, ErrOtherKey):
		return "", ErrOtherKey
	case err != nil:
		return "", ErrInvalid
	}
	return claims.ID, nil
}

func (k *Keyring) tokenKey(token *jwt.Token) (any, error) {
	id, _ := token.Header["kid"].(string)
	key, ok := k.WithID(id)
	if !ok {
		return nil, ErrOtherKey
	}
	return key.Derive(tokenPurpose), nil
}
