package rbac

import (
	"slices"

	"github.com/trainyard/trainyard/models"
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
	Description string
	// Levels is nil for a built-in role.
	Levels Levels
}

// BuiltInRoles lists the roles of every workspace, strongest first.
var BuiltInRoles = []Role{
	{Name: RoleAdmin, Title: "Administrator", MaxPriority: 9, Description: "Everything in the workspace, members and settings included.", Rights: map[Right][]Scope{
		ManageMembers: {All}, ManageSettings: {All}, ReadAudit: {All},
		CreateJobs: {All}, ReadJobs: {All}, ManageJobs: {All}, ExecJobs: {All},
		CreateDatasets: {All}, ReadDatasets: {All}, UseDatasets: {All}, ManageDatasets: {All},
		CreateImages: {All}, ReadImages: {All}, UseImages: {All}, ManageImages: {All},
		CreateCode: {All}, ReadCode: {All}, UseCode: {All}, ManageCode: {All},
		CreateSecrets: {All}, ReadSecrets: {All}, UseSecrets: {All}, ManageSecrets: {All},
	}},
	{Name: RoleOperator, Title: "Algorithm O&M Engineer", MaxPriority: 9, Description: "Creates jobs and assets; reads, stops and deletes anyone's jobs.", Rights: map[Right][]Scope{
		CreateJobs: {All}, ReadJobs: {All}, ManageJobs: {All}, ExecJobs: {Own},
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
		CreateImages: {All}, ReadImages: {Own, Shared}, UseImages: {Own, Shared}, ManageImages: {Own},
		CreateCode: {All}, ReadCode: {Own, Shared}, UseCode: {Own, Shared}, ManageCode: {Own},
		CreateSecrets: {All}, ReadSecrets: {Own, Shared}, UseSecrets: {Own, Shared}, ManageSecrets: {Own},
	}},
	{Name: RoleDeveloper, Title: "Algorithm Developer", MaxPriority: 6, Description: "Creates and manages own jobs and assets; reads shared ones.", Rights: map[Right][]Scope{
		CreateJobs: {All}, ReadJobs: {Own, Shared}, ManageJobs: {Own}, ExecJobs: {Own},
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
		CreateImages: {All}, ReadImages: {Own, Shared}, UseImages: {Own, Shared}, ManageImages: {Own},
		CreateCode: {All}, ReadCode: {Own, Shared}, UseCode: {Own, Shared}, ManageCode: {Own},
		CreateSecrets: {All}, ReadSecrets: {Own, Shared}, UseSecrets: {Own, Shared}, ManageSecrets: {Own},
	}},
	{Name: RoleLabeler, Title: "Labeling Administrator", MaxPriority: 0, Description: "Creates and manages own datasets; reads shared ones. Sees no jobs.", Rights: map[Right][]Scope{
		CreateDatasets: {All}, ReadDatasets: {Own, Shared}, UseDatasets: {Own, Shared}, ManageDatasets: {Own},
	}},
	{Name: RoleVisitor, Title: "Visitor", MaxPriority: 0, Description: "Reads shared jobs and assets.", Rights: map[Right][]Scope{
		ReadJobs: {Shared}, ReadDatasets: {Shared}, ReadImages: {Shared}, ReadCode: {Shared}, ReadSecrets: {Shared},
	}},
}

// BuiltInRole returns the built-in role with a name, if there is one.
func BuiltInRole(name string) (Role, bool) { return RoleNamed(BuiltInRoles, name) }

// RoleNamed finds a role in a list.
func RoleNamed(roles []Role, name string) (Role, bool) {
	for _, role := range roles {
		if role.Name == name {
			return role, true
		}
	}
	return Role{}, false
}

// RolesIn returns a workspace's roles: the built-in ones with its own highest
// priorities, and then its custom ones by name.
func RolesIn(q models.Queries, workspaceID int64) ([]Role, error) {
	rows, err := q.Roles(workspaceID)
	roles := slices.Clone(BuiltInRoles)
	for _, row := range rows {
		if i := slices.IndexFunc(BuiltInRoles, func(role Role) bool { return role.Name == row.Name }); i >= 0 {
			roles[i].MaxPriority = row.MaxPriority
			continue
		}
		levels := parseLevels(row.Levels)
		roles = append(roles, Role{Name: row.Name, Description: row.Description, MaxPriority: row.MaxPriority, Levels: levels, Rights: levels.Rights()})
	}
	return roles, err
}
