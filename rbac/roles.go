package rbac

import (
	"fmt"
	"sync"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
)

// The built-in roles.
const (
	RoleAdmin     = "admin"
	RoleOperator  = "operator"
	RoleDeveloper = "developer"
	RoleLabeler   = "labeler"
	RoleVisitor   = "visitor"
)

// Role is a named set of rights.
type Role struct {
	Name string
	// Title is the role's name in PAI.
	Title       string
	MaxPriority int
	Rights      map[Right][]Scope
}

// BuiltInRoles lists the roles of every workspace, strongest first.
var BuiltInRoles = []Role{
	{RoleAdmin, "Administrator", 9, map[Right][]Scope{
		ManageMembers: {All}, ManageSettings: {All}, ReadAudit: {All},
		CreateJobs: {All}, ReadJobs: {All}, ManageJobs: {All}, ExecJobs: {All},
		CreateDatasets: {All}, ReadDatasets: {All}, UseDatasets: {All}, ManageDatasets: {All},
		CreateImages: {All}, ReadImages: {All}, UseImages: {All}, ManageImages: {All},
		CreateCode: {All}, ReadCode: {All}, UseCode: {All}, ManageCode: {All},
		CreateSecrets: {All}, ReadSecrets: {All}, UseSecrets: {All}, ManageSecrets: {All},
	}},
	{RoleOperator, "Algorithm O&M Engineer", 9, map[Right][]Scope{
		CreateJobs: {All}, ReadJobs: {All}, ManageJobs: {All}, ExecJobs: {Own},
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
		CreateImages: {All}, ReadImages: {Own, Shared}, UseImages: {Own, Shared}, ManageImages: {Own},
		CreateCode: {All}, ReadCode: {Own, Shared}, UseCode: {Own, Shared}, ManageCode: {Own},
		CreateSecrets: {All}, ReadSecrets: {Own, Shared}, UseSecrets: {Own, Shared}, ManageSecrets: {Own},
	}},
	{RoleDeveloper, "Algorithm Developer", 6, map[Right][]Scope{
		CreateJobs: {All}, ReadJobs: {Own, Shared}, ManageJobs: {Own}, ExecJobs: {Own},
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
		CreateImages: {All}, ReadImages: {Own, Shared}, UseImages: {Own, Shared}, ManageImages: {Own},
		CreateCode: {All}, ReadCode: {Own, Shared}, UseCode: {Own, Shared}, ManageCode: {Own},
		CreateSecrets: {All}, ReadSecrets: {Own, Shared}, UseSecrets: {Own, Shared}, ManageSecrets: {Own},
	}},
	{RoleLabeler, "Labeling Administrator", 0, map[Right][]Scope{
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
	}},
	{RoleVisitor, "Visitor", 0, map[Right][]Scope{
		ReadJobs: {Shared}, ReadDatasets: {Shared}, ReadImages: {Shared}, ReadCode: {Shared}, ReadSecrets: {Shared},
	}},
}

const casbinModel = `
[request_definition]
r = right, scope
[policy_definition]
p = right, scope
[policy_effect]
e = some(where (p.eft == allow))
[matchers]
m = r.right == p.right && (p.scope == "all" || p.scope == r.scope)
`

// policy is one role's enforcer. Casbin scans every row of a policy, so each
// role has a small one, and memberships stay in the database.
type policy struct {
	role     Role
	enforcer *casbin.SyncedEnforcer
}

func newPolicy(role Role) (*policy, error) {
	definition, err := model.NewModelFromString(casbinModel)
	if err != nil {
		return nil, err
	}
	enforcer, err := casbin.NewSyncedEnforcer(definition)
	if err != nil {
		return nil, err
	}
	for right, scopes := range role.Rights {
		for _, scope := range scopes {
			if _, err := enforcer.AddPolicy(string(right), string(scope)); err != nil {
				return nil, err
			}
		}
	}
	return &policy{role: role, enforcer: enforcer}, nil
}

func (p *policy) allows(right Right, scope Scope) bool {
	allowed, err := p.enforcer.Enforce(string(right), string(scope))
	return err == nil && allowed
}

// builtInPolicies is built on first use, because runners share this binary
// and pay for whatever is done at start-up.
var builtInPolicies = sync.OnceValues(func() (map[string]*policy, error) {
	policies := map[string]*policy{}
	for _, role := range BuiltInRoles {
		built, err := newPolicy(role)
		if err != nil {
			return nil, fmt.Errorf("build the role %s: %w", role.Name, err)
		}
		policies[role.Name] = built
	}
	return policies, nil
})
