package auth

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func TestKeyring(t *testing.T) {
	if _, err := NewKeyring(strings.Repeat("x", MinSecretLength-1)); err == nil {
		t.Error("a short secret key was accepted")
	}
	secret := NewSecret()
	one, err := NewKeyring(secret)
	if err != nil {
		t.Fatal(err)
	}
	same, _ := NewKeyring(secret)
	if key := one.Derive("a"); len(key) != 32 || !bytes.Equal(key, same.Derive("a")) {
		t.Error("one secret key and purpose must give the same 32 bytes")
	}
	if bytes.Equal(one.Derive("a"), one.Derive("b")) || bytes.Equal(one.Derive("a"), RandomKeyring().Derive("a")) {
		t.Error("another purpose or secret key gave the same bytes")
	}
}

func TestPasswords(t *testing.T) {
	long := strings.Repeat("pässword ", 20)
	hash, err := HashPassword(t.Context(), long+"1")
	if err != nil || !strings.HasPrefix(hash, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Fatal(hash, err)
	}
	if again, _ := HashPassword(t.Context(), long+"1"); again == hash {
		t.Error("the hash has no salt")
	}
	for password, want := range map[string]bool{long + "1": true, long + "2": false, "": false} {
		if got, err := CheckPassword(t.Context(), hash, password); got != want || err != nil {
			t.Errorf("%q: got %t, %v", password, got, err)
		}
	}
	if ok, err := CheckPassword(t.Context(), "", ""); ok || err != nil {
		t.Errorf("no hash: got %t, %v", ok, err)
	}
	for _, damaged := range []string{"plain", strings.Replace(hash, "t=2", "t=0", 1), hash[:strings.LastIndex(hash, "$")+1]} {
		if ok, _ := CheckPassword(t.Context(), damaged, long+"1"); ok {
			t.Errorf("the damaged hash %q matched", damaged)
		}
	}
}

func TestHashesWaitForASlot(t *testing.T) {
	for range parallelHashes {
		hashSlots <- struct{}{}
		t.Cleanup(func() { <-hashSlots })
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := HashPassword(ctx, "password"); !errors.Is(err, context.Canceled) {
		t.Errorf("with every slot taken: got %v", err)
	}
}

func TestTokens(t *testing.T) {
	keys, later := RandomKeyring(), time.Now().Add(time.Hour)
	must := func(token string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	good := must(keys.SignToken("s1", later))
	if id, err := keys.VerifyToken(good); id != "s1" || err != nil {
		t.Fatal(id, err)
	}

	sign := func(method jwt.SigningMethod, key any, without string) string {
		claims := jwt.MapClaims{"jti": "s1", "aud": tokenAudience, "exp": later.Unix()}
		delete(claims, without)
		token := jwt.NewWithClaims(method, claims)
		token.Header["kid"] = keys.ID()
		return must(token.SignedString(key))
	}
	right := keys.Derive(tokenPurpose)
	if _, err := keys.VerifyToken(sign(jwt.SigningMethodHS256, right, "")); err != nil {
		t.Fatal("the cases below would be refused for another reason:", err)
	}
	other := must(keys.SignToken("s2", later))
	for name, c := range map[string]struct {
		token string
		want  error
	}{
		"expired":               {must(keys.SignToken("s1", time.Now().Add(-time.Second))), ErrExpired},
		"another installation":  {must(RandomKeyring().SignToken("s1", later)), ErrOtherKey},
		"unsigned":              {sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, ""), ErrInvalid},
		"another purpose's key": {sign(jwt.SigningMethodHS256, keys.Derive("runner"), ""), ErrInvalid},
		"another algorithm":     {sign(jwt.SigningMethodHS512, right, ""), ErrInvalid},
		"no expiry":             {sign(jwt.SigningMethodHS256, right, "exp"), ErrInvalid},
		"no audience":           {sign(jwt.SigningMethodHS256, right, "aud"), ErrInvalid},
		"changed claims":        {other[:strings.LastIndex(other, ".")] + good[strings.LastIndex(good, "."):], ErrInvalid},
		"empty":                 {"", ErrInvalid},
	} {
		if id, err := keys.VerifyToken(c.token); id != "" || !errors.Is(err, c.want) {
			t.Errorf("%s: got %q, %v; want %v", name, id, err, c.want)
		}
	}
}
