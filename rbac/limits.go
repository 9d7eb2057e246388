package rbac

import "strings"

// Limits narrow what a caller's roles allow, as an API token's scope does. The
// zero value narrows nothing.
type Limits struct {
	ReadOnly bool
	// WorkspaceID, unless 0, is the only workspace that the caller can reach.
	// Such a caller is never an account admin.
	WorkspaceID int64
	// AdminInside gives an account admin's token its user's rights in that workspace.
	AdminInside bool
}

// Confined reports whether the caller is held to one workspace.
func (l Limits) Confined() bool { return l.WorkspaceID != 0 }

func (l Limits) reach(workspaceID int64) bool { return !l.Confined() || l.WorkspaceID == workspaceID }

func (l Limits) permit(right Right) bool {
	return !l.ReadOnly || strings.HasSuffix(string(right), ".read")
}
