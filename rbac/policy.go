package rbac

import (
	"fmt"
	"sync"

	"github.com/casbin/casbin/v2"
	"github.com/casbin/casbin/v2/model"
)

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

// policy is the enforcer of one revision of a role. Casbin scans every row of a
// policy, so each role has a small one, and memberships stay in the database.
// Its rows never change, so it may remember its answers.
type policy struct{ enforcer *casbin.SyncedCachedEnforcer }

func newPolicy(rights map[Right][]Scope) (*policy, error) {
	definition, err := model.NewModelFromString(casbinModel)
	if err != nil {
		return nil, err
	}
	enforcer, err := casbin.NewSyncedCachedEnforcer(definition)
	if err != nil {
		return nil, err
	}
	for right, scopes := range rights {
		for _, scope := range scopes {
			if _, err := enforcer.AddPolicy(string(right), string(scope)); err != nil {
				return nil, err
			}
		}
	}
	return &policy{enforcer}, nil
}

func (p *policy) allows(right Right, scope Scope) bool {
	allowed, err := p.enforcer.Enforce(string(right), string(scope))
	return err == nil && allowed
}

// maxPolicies bounds the cache's memory. Roles with equal levels share a
// policy, so few accounts come near it.
const maxPolicies = 1024

// policies are built on first use, because runners share this binary and pay
// for whatever is done at start-up.
var policies struct {
	sync.Mutex
	byRevision map[string]*policy
}

// policyOf returns the policy of a built-in role, or of a custom role with the
// levels. A revision is known by its content, so an edit on any replica leads to
// another policy, and no entry is ever stale.
func policyOf(name, levels string) (*policy, error) {
	role, builtIn := BuiltInRole(name)
	revision := levels
	if builtIn {
		revision = name
	}
	policies.Lock()
	defer policies.Unlock()
	if found, ok := policies.byRevision[revision]; ok {
		return found, nil
	}
	if !builtIn {
		role.Rights = parseLevels(levels).Rights()
	}
	built, err := newPolicy(role.Rights)
	if err != nil {
		return nil, fmt.Errorf("build the role %s: %w", name, err)
	}
	if policies.byRevision == nil {
		policies.byRevision = map[string]*policy{}
	}
	for arbitrary := range policies.byRevision {
		if len(policies.byRevision) < maxPolicies {
			break
		}
		delete(policies.byRevision, arbitrary)
	}
	policies.byRevision[revision] = built
	return built, nil
}
