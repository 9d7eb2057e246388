package access

import (
	"context"

	"github.com/trainyard/trainyard/rbac"
)

// Reauthenticate returns who a caller is now, for a stream that cannot be taken
// up again with a renewed token. It holds for as long as the session does.
func (s *Service) Reauthenticate(ctx context.Context, caller rbac.Caller, token string) (rbac.Caller, error) {
	if caller.TokenID != 0 {
		return s.Authenticate(ctx, token, caller.Address)
	}
	user, err := s.db.Read(ctx).SessionUser(caller.SessionID)
	if err != nil {
		return rbac.Caller{}, orEnded(err)
	}
	return callerFor(user, caller.Address), nil
}
