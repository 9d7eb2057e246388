package jobspec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// NoRank is the rank of parameter servers and evaluators.
const NoRank = -1

// Instance is one member of a job's gang.
type Instance struct {
	Name  string // ROLE-INDEX
	Role  *Role
	Index int
	Rank  int
}

// WithDefaults returns the spec with everything filled in that does not
// depend on the workspace or on the pool.
func (s Spec) WithDefaults() Spec {
	s.Framework = cmp.Or(s.Framework, PyTorch)
	s.Priority = cmp.Or(s.Priority, 1)
	s.Visibility = cmp.Or(s.Visibility, Private)
	s.Success = cmp.Or(s.Success, SuccessAll)
	s.Roles = slices.Clone(s.Roles)
	if len(s.Roles) == 0 {
		s.Roles = []Role{{}}
	}
	for i := range s.Roles {
		s.Roles[i].Name = cmp.Or(s.Roles[i].Name, RoleWorker)
		s.Roles[i].Replicas = cmp.Or(s.Roles[i].Replicas, 1)
	}
	return s
}

// Instances lists the gang in rank order: master or chief first, and those
// without a rank last. The spec must have its defaults.
func (s Spec) Instances() []Instance {
	roles := make([]*Role, len(s.Roles))
	for i := range s.Roles {
		roles[i] = &s.Roles[i]
	}
	slices.SortStableFunc(roles, func(a, b *Role) int { return cmp.Compare(a.tier(), b.tier()) })

	var gang []Instance
	for _, role := range roles {
		for index := range role.Replicas {
			rank := NoRank
			if role.Ranked() {
				rank = len(gang)
			}
			gang = append(gang, Instance{Name: role.Name + "-" + strconv.Itoa(index), Role: role, Index: index, Rank: rank})
		}
	}
	return gang
}

// Ranked reports whether the role's instances count toward WORLD_SIZE.
func (r *Role) Ranked() bool { return r.Name != RolePS && r.Name != RoleEvaluator }

func (r *Role) tier() int {
	switch {
	case r.Name == RoleMaster || r.Name == RoleChief:
		return 0
	case r.Ranked():
		return 1
	default:
		return 2
	}
}

// Resolve returns the role with the job's command, image and variables
// wherever it has none of its own.
func (s Spec) Resolve(role Role) Role {
	if role.Command == "" && len(role.Args) == 0 {
		role.Command, role.Args = s.Command, s.Args
	}
	role.Image = cmp.Or(role.Image, s.Image)
	env := make(map[string]string, len(s.Env)+len(role.Env))
	maps.Copy(env, s.Env)
	maps.Copy(env, role.Env)
	role.Env = env
	return role
}

// Totals returns the instances and GPUs of the whole gang.
func (s Spec) Totals() (instances int, gpus Decimal) {
	for _, role := range s.Roles {
		instances += role.Replicas
		gpus += role.GPUs * Decimal(role.Replicas)
	}
	return instances, gpus
}
