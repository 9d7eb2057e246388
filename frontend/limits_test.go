package frontend

import (
	"net/http"
	"strings"
	"testing"
)

// Each of these characters takes three bytes in a form.
func TestLimitOfASecretIsTheSameInAForm(t *testing.T) {
	s := newSite(t)
	const secrets = "/workspaces/default/assets/secrets"
	s.admin.post(secrets, "name", "KEY", "value", strings.Repeat("+", 32<<10+1)).expect(http.StatusUnprocessableEntity)
	s.admin.post(secrets, "name", "KEY", "value", strings.Repeat("+", 32<<10)).expect(http.StatusSeeOther)
}
