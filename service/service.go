// Package service is the only door to Trainyard's data. Each use case, in the
// packages below it, takes the caller, asks rbac, and then acts. This package
// holds what they share: look-ups that check rights, errors and the audit log.
package service

import (
	"errors"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Enter returns the caller's grant in a workspace. One that the caller may not
// see is reported exactly as a missing one.
func Enter(q models.Queries, caller rbac.Caller, workspace string) (*rbac.Grant, error) {
	standing, err := q.StandingIn(workspace, caller.UserID)
	if err != nil {
		return nil, NotFoundAs("workspace", err)
	}
	grant, err := rbac.GrantFrom(caller, standing)
	if errors.Is(err, models.ErrNotFound) {
		return nil, Hidden("workspace")
	}
	return grant, err
}

// EnterWith is Enter for a caller who must also have a right.
func EnterWith(q models.Queries, caller rbac.Caller, workspace string, right rbac.Right) (*rbac.Grant, error) {
	grant, err := Enter(q, caller, workspace)
	if err == nil && !grant.Has(right) {
		return nil, MissingRight(right)
	}
	return grant, err
}

// EnterAll returns the caller's grant in each workspace that they may enter, by name.
func EnterAll(q models.Queries, caller rbac.Caller) ([]*rbac.Grant, error) {
	read := q.OwnStandings
	if caller.Admin || caller.Limits.AdminInside {
		read = q.AllStandings
	}
	standings, err := read(caller.UserID)
	if err != nil {
		return nil, err
	}
	return rbac.GrantsFrom(caller, standings)
}

// RequireAdmin refuses everyone but account admins.
func RequireAdmin(caller rbac.Caller) error {
	if caller.Limits.AdminInside {
		return Forbidden("only an account admin may do this, and this token is for one workspace; sign in, or use a token for all")
	}
	if !caller.Admin {
		return Forbidden("only an account admin may do this; ask one of them")
	}
	return nil
}

// JobRef names a job. A job is always looked up inside its workspace.
type JobRef struct {
	Workspace string
	ID        int64
}

// FindJob returns a job over which the caller has the right. One that the
// caller may not read is reported exactly as a missing one.
func FindJob(q models.Queries, caller rbac.Caller, ref JobRef, right rbac.Right) (*models.Job, *rbac.Grant, error) {
	grant, err := Enter(q, caller, ref.Workspace)
	if err != nil {
		return nil, nil, err
	}
	job, err := q.Job(grant.Workspace.ID, ref.ID)
	switch {
	case errors.Is(err, models.ErrNotFound):
		return nil, nil, NotFound("job")
	case err != nil:
		return nil, nil, err
	case !grant.Reach(rbac.ReadJobs).Includes(job.OwnerID, job.Shared):
		return nil, nil, Hidden("job")
	case right != rbac.ReadJobs && !grant.Reach(right).Includes(job.OwnerID, job.Shared):
		return nil, nil, MissingRight(right)
	}
	return job, grant, nil
}

// Audit records a change to the account, in the change's own transaction.
func Audit(tx *models.Tx, caller rbac.Caller, action, target, detail string) error {
	return tx.Audit(auditEntry(caller, action, target, detail))
}

// AuditIn records a change inside a workspace, in the change's own transaction.
func AuditIn(tx *models.Tx, grant *rbac.Grant, action, target, detail string) error {
	entry := auditEntry(grant.Caller, action, target, detail)
	entry.WorkspaceID, entry.Workspace = &grant.Workspace.ID, grant.Workspace.Name
	return tx.Audit(entry)
}

func auditEntry(caller rbac.Caller, action, target, detail string) models.AuditEntry {
	return models.AuditEntry{Actor: caller.Username, Address: caller.Address, Action: action, Target: target, Detail: detail}
}
