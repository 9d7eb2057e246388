package jobspec

import (
	"slices"
	"strings"
)

const (
	// MaxTags and maxTagLength keep a job's tags fit for a row of a list.
	MaxTags      = 32
	maxTagLength = 64
	// maxDatasets and maxSecrets bound the look-ups of one submit.
	maxDatasets = 64
	maxSecrets  = 200
	// maxPackages is a frozen environment several times over.
	maxPackages = 2000
)

// Dataset asks for one of the workspace's datasets.
type Dataset struct {
	Name string `json:"name" example:"imagenet"`
	// Version is the newest at submit, by default.
	Version int `json:"version,omitempty" minimum:"1"`
	// MountPath is where the job sees it; by default, where the dataset says.
	MountPath string `json:"mount_path,omitempty" example:"/mnt/data/imagenet"`
	// ReadOnly keeps the job from writing to a dataset that would allow it.
	ReadOnly bool `json:"read_only,omitempty"`
} // @name JobDataset

// SplitSecret reads an item of Spec.Secrets, which is NAME or VARIABLE=NAME.
func SplitSecret(item string) (variable, name string) {
	if variable, name, renamed := strings.Cut(item, "="); renamed {
		return variable, name
	}
	return item, item
}

// systemFolders hold the programs and settings that the runner relies on, some
// of which handle credentials, and the instance's own folders.
var systemFolders = []string{
	"/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/nix", "/proc", "/run", "/sbin", "/sys", "/trainyard", "/usr", "/var/tmp",
}

// Overlap reports whether two clean paths are the same, or one is inside the other.
func Overlap(a, b string) bool {
	a, b = strings.TrimSuffix(a, "/")+"/", strings.TrimSuffix(b, "/")+"/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// CheckTarget is CheckMountPath for where a job is shown a dataset, which may
// not lie inside a system folder either.
func (p *Problems) CheckTarget(field, target string) (clean string) {
	clean, ok := p.CheckMountPath(field, target)
	if ok && slices.ContainsFunc(systemFolders, func(folder string) bool { return Overlap(clean, folder) }) {
		p.Add(field, "must keep clear of the system's folders, such as /usr and /trainyard; choose one such as /mnt/data")
	}
	return clean
}

// checkSecretVariable admits the name of a variable that a secret may set.
func (p *Problems) checkSecretVariable(field, variable string) {
	if !variableName(variable) {
		p.Add(field, "must name a variable: write NAME or VARIABLE=NAME, with letters, digits and underscores")
	}
}

// checkInputs checks what a job takes from its workspace, as far as that needs no look-up.
func (p *Problems) checkInputs(s Spec) {
	p.checkTags(s.Tags)
	p.checkDatasets(s.Datasets)
	p.checkSecrets(s)
	p.checkRuntimes(s.Runtimes)

	p.CheckLine("code_source", s.CodeSource, MaxNameLength)
	if s.CodeSource != "" && s.Code != "" {
		p.Add("code_source", "cannot be given with uploaded code: the job runs one or the other")
	}
	if p.CheckGitRef("code_ref", s.CodeRef); s.CodeRef != "" && s.CodeSource == "" {
		p.Add("code_ref", "has no effect without code_source")
	}

	p.CheckLine("requirements", s.Requirements, maxPathLength)
	if p.checkCount("pip", len(s.Pip), maxPackages) {
		for i, item := range s.Pip {
			p.CheckLine(indexPath("pip", i), item, maxPathLength)
			if item = strings.TrimSpace(item); item == "" || item[0] == '-' {
				p.Add(indexPath("pip", i), "must be a package, such as numpy==2.1; give pip's options as variables, such as PIP_INDEX_URL, or in a requirements file")
			}
		}
	}
}

func (p *Problems) checkCount(field string, count, most int) bool {
	if count > most {
		p.Add(field, "has %d items, and the limit is %d", count, most)
	}
	return count <= most
}

func (p *Problems) checkTags(tags []string) {
	if !p.checkCount("tags", len(tags), MaxTags) {
		return
	}
	for i, tag := range tags {
		field := indexPath("tags", i)
		if p.CheckLine(field, tag, maxTagLength); tag == "" || tag != strings.TrimSpace(tag) || strings.Contains(tag, ",") {
			p.Add(field, "must be text with no comma, and no space at either end")
		} else if slices.Index(tags, tag) < i {
			p.Add(field, "is given twice")
		}
	}
}

func (p *Problems) checkDatasets(datasets []Dataset) {
	if !p.checkCount("datasets", len(datasets), maxDatasets) {
		return
	}
	for i, dataset := range datasets {
		field := indexPath("datasets", i)
		if p.CheckLine(field+".name", dataset.Name, MaxNameLength); dataset.Name == "" {
			p.Add(field+".name", "is required")
		}
		if dataset.Version < 0 {
			p.Add(field+".version", "must be at least 1")
		}
		if dataset.MountPath != "" {
			p.CheckTarget(field+".mount_path", dataset.MountPath)
		}
	}
}

func (p *Problems) checkSecrets(s Spec) {
	if !p.checkCount("secrets", len(s.Secrets), maxSecrets) {
		return
	}
	for i, item := range s.Secrets {
		field, before := indexPath("secrets", i), len(*p)
		variable, name := SplitSecret(item)
		p.checkSecretVariable(field, variable)
		if len(*p) == before {
			p.CheckLine(field, name, MaxNameLength)
		}
		others := s
		if others.Secrets = s.Secrets[:i]; len(*p) == before && others.Sets(variable) {
			p.Add(field, "sets %s, which the job sets already", variable)
		}
	}
}

// Sets reports whether the job, or any of its roles, gives a variable a value or a secret.
func (s Spec) Sets(variable string) bool {
	_, set := s.Env[variable]
	return set || slices.ContainsFunc(s.Roles, func(role Role) bool {
		_, set := role.Env[variable]
		return set
	}) || slices.ContainsFunc(s.Secrets, func(item string) bool {
		taken, _ := SplitSecret(item)
		return taken == variable
	})
}
