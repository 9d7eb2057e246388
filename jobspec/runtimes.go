package jobspec

import (
	"slices"
	"strings"
)

const (
	// maxRuntimes is far more modules than a script loads.
	maxRuntimes = 64
	// maxRuntimeWord is for a runtime's name, and for its version.
	maxRuntimeWord = 64
	// RuntimeDirVariable stands for a runtime's folder in the values of its variables.
	RuntimeDirVariable = "RUNTIME_DIR"
)

// SplitRuntime reads NAME or NAME/VERSION.
func SplitRuntime(reference string) (name, version string) {
	name, version, _ = strings.Cut(reference, "/")
	return name, version
}

// IsRuntimeWord reports whether text can be a runtime's name or version.
func IsRuntimeWord(text string) bool {
	const alphanumeric = lowerCase + upperCase + digits
	return text != "" && len(text) <= maxRuntimeWord && strings.Contains(alphanumeric, text[:1]) && strings.Trim(text, alphanumeric+"._+-") == ""
}

// IsRuntime reports whether text is NAME or NAME/VERSION.
func IsRuntime(reference string) bool {
	name, version, pinned := strings.Cut(reference, "/")
	return IsRuntimeWord(name) && (!pinned || IsRuntimeWord(version))
}

// CheckRuntimeWord admits a runtime's name or version.
func (p *Problems) CheckRuntimeWord(field, text string) {
	if !IsRuntimeWord(text) {
		p.Add(field, "must be 1 to %d letters, digits and . _ + -, with a letter or a digit first", maxRuntimeWord)
	}
}

// IsShellName reports whether a shell can set a variable of this name.
func IsShellName(name string) bool { return variableName(name) && !strings.ContainsAny(name, ".-") }

// RuntimeVariable names the variable that holds a loaded runtime's folder.
func RuntimeVariable(name string) string {
	return "TRAINYARD_RUNTIME_" + strings.ToUpper(strings.NewReplacer(".", "_", "+", "_", "-", "_").Replace(name))
}

func (p *Problems) checkRuntimes(references []string) {
	if !p.checkCount("runtimes", len(references), maxRuntimes) {
		return
	}
	for i, reference := range references {
		name, _ := SplitRuntime(reference)
		if !IsRuntime(reference) {
			p.Add(indexPath("runtimes", i), "must be NAME or NAME/VERSION, such as fabric/1.1.1")
		} else if slices.ContainsFunc(references[:i], func(other string) bool { return strings.HasPrefix(other+"/", name+"/") }) {
			p.Add(indexPath("runtimes", i), "names %s again; a job takes one version of it", name)
		}
	}
}
