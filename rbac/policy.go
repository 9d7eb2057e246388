package rbac

import (
	"fmt"
	"slices"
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

// policy is Casbin's verdicts on one revision of a role. Casbin scans every row
// for each question, so a revision gets a small enforcer of its own, which is
// asked every question once. The answers of a thousand roles fit a CPU's cache.
type policy struct {
	// allowed has an entry for each of Rights, and in it one for each of scopes.
	allowed [][len(scopes)]bool
}

var scopes = [...]Scope{Own, Shared, All}

func newPolicy(rights map[Right][]Scope) (*policy, error) {
	definition, err := model.NewModelFromString(casbinModel)
	if err != nil {
		return nil, err
	}
	enforcer, err := casbin.NewEnforcer(definition)
	if err != nil {
		return nil, err
	}
	for right, held := range rights {
		for _, scope := range held {
			if _, err := enforcer.AddPolicy(string(right), string(scope)); err != nil {
				return nil, err
			}
		}
	}
	p := &policy{allowed: make([][len(scopes)]bool, len(Rights))}
	for i, right := range Rights {
		for j, scope := range scopes {
			if p.allowed[i][j], err = enforcer.Enforce(string(right), string(scope)); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func (p *policy) allows(right Right, scope Scope) bool {
	i := slices.Index(Rights, right)
	return i >= 0 && p.allowed[i][slices.Index(scopes[:], scope)]
}

// policies holds a *policy for each revision that has been met. It needs no
// eviction: levels can be chosen in about 3,000 ways, which take under 1 MB. They
// are built on first use, because runners share this binary's start-up.
var policies sync.Map

// policyOf returns the policy of a built-in role, or of a custom role with the
// levels. A revision is known by its content, so an edit on any replica leads to
// another policy, and no entry is ever stale.
func policyOf(name, levels string) (*policy, error) {
	role, builtIn := BuiltInRole(name)
	revision := levels
	if builtIn {
		revision = name
	}
	if found, ok := policies.Load(revision); ok {
		return found.(*policy), nil
	}
	if !builtIn {
		role.Rights = parseLevels(levels).Rights()
	}
	built, err := newPolicy(role.Rights)
	if err != nil {
		return nil, fmt.Errorf("build the role %s: %w", name, err)
	}
	policies.Store(revision, built)
	return built, nil
}
