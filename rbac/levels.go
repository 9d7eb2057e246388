package rbac

import (
	"slices"
	"strings"
)

// Module is a part of a workspace over which a custom role has one Level.
type Module string

// The modules.
const (
	Jobs     Module = "jobs"
	Datasets Module = "datasets"
	Images   Module = "images"
	Code     Module = "code"
	Secrets  Module = "secrets"
	Members  Module = "members"
)

// Modules lists every module.
var Modules = []Module{Jobs, Datasets, Images, Code, Secrets, Members}

// Level is how much of a module a custom role opens. Each includes those before it.
type Level string

// The levels.
const (
	LevelNone Level = "none"
	LevelRead Level = "read"
	LevelOwn  Level = "own"
	LevelFull Level = "full"
)

// AllLevels lists every level, weakest first.
var AllLevels = []Level{LevelNone, LevelRead, LevelOwn, LevelFull}

// Offers reports whether the module has the level. Nobody owns a membership.
func (m Module) Offers(level Level) bool {
	return slices.Contains(AllLevels, level) && (m != Members || level != LevelOwn)
}

// rights returns the module's rights by the level at which they begin.
func (m Module) rights() (read, create, change []Right) {
	named := func(verb Right) Right { return Right(m) + "." + verb }
	switch m {
	case Jobs:
		return []Right{ReadJobs}, []Right{CreateJobs}, []Right{ManageJobs, ExecJobs}
	case Members:
		return []Right{ReadAudit}, nil, []Right{ManageMembers, ManageSettings}
	}
	return []Right{named("read"), named("use")}, []Right{named("create")}, []Right{named("manage")}
}

// Levels is what a custom role allows. A module that is left out has LevelNone.
type Levels map[Module]Level

// String writes the levels as in "jobs=own datasets=read". Equal levels give equal text.
func (l Levels) String() string {
	var parts []string
	for _, module := range Modules {
		if level := l[module]; level != "" && level != LevelNone {
			parts = append(parts, string(module)+"="+string(level))
		}
	}
	return strings.Join(parts, " ")
}

func parseLevels(text string) Levels {
	levels := Levels{}
	for _, module := range Modules {
		levels[module] = LevelNone
	}
	for part := range strings.FieldsSeq(text) {
		module, level, _ := strings.Cut(part, "=")
		levels[Module(module)] = Level(level)
	}
	return levels
}

// Rights returns what the levels allow.
func (l Levels) Rights() map[Right][]Scope {
	rights := map[Right][]Scope{}
	allow := func(some []Right, scopes ...Scope) {
		for _, right := range some {
			rights[right] = scopes
		}
	}
	for _, module := range Modules {
		read, create, change := module.rights()
		switch level := l[module]; {
		case level == LevelFull:
			allow(slices.Concat(read, create, change), All)
		case level == LevelRead && module == Members:
			allow(read, All)
		case level == LevelRead:
			allow(read, Own, Shared)
		case level == LevelOwn && module != Members:
			allow(read, Own, Shared)
			allow(create, All)
			allow(change, Own)
		}
	}
	return rights
}
