package folder

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// rule is one line of an ignore file, with the meaning that gitignore(5) gives it.
type rule struct {
	// base is the absolute folder that the file is in, with a closing slash.
	base string
	glob string
	// anchored matches the path below base, and otherwise the name at any depth.
	anchored, foldersOnly, negated bool
}

// rules are in rising precedence.
type rules []rule

// with returns the rules followed by those of a file, if it exists.
func (r rules) with(file, base string) (rules, error) {
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrPermission) {
		return nil, err // going on might upload what it hides
	}
	if err != nil || !info.Mode().IsRegular() {
		return r, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	r = slices.Clip(r)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if parsed, ok := parseRule(strings.TrimRight(line, "\r\n")); ok {
			parsed.base = strings.TrimSuffix(base, "/") + "/"
			r = append(r, parsed)
		}
	}
	return r, nil
}

// globEscaper keeps escapes as they are, and takes the meaning from braces, which Git does not know.
var globEscaper = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

func parseRule(line string) (parsed rule, ok bool) {
	if strings.HasPrefix(line, "#") {
		return parsed, false
	}
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	line, parsed.negated = strings.CutPrefix(line, "!")
	line, parsed.foldersOnly = strings.CutSuffix(line, "/")
	parsed.anchored = strings.Contains(line, "/")
	if strings.HasSuffix(line, "/**") {
		line += "/*" // all inside the folder, and not the folder itself
	}
	parsed.glob = globEscaper.Replace(strings.TrimPrefix(line, "/"))
	return parsed, parsed.glob != "" && doublestar.ValidatePattern(parsed.glob)
}

// decide returns what the last rule that matches an absolute path says, if one does.
func (r rules) decide(file string, isFolder bool) (ignored, decided bool) {
	for _, rule := range slices.Backward(r) {
		name := path.Base(file)
		if rule.anchored {
			name = strings.TrimPrefix(file, rule.base)
		}
		matches, _ := doublestar.Match(rule.glob, name) // parseRule has validated it
		if matches && (isFolder || !rule.foldersOnly) {
			return !rule.negated, true
		}
	}
	return false, false
}

// filter is the rules that hold in one folder.
type filter struct {
	git, own rules
}

func (f filter) enter(dir string) (_ filter, err error) {
	if f.git, err = f.git.with(path.Join(dir, ".gitignore"), dir); err == nil {
		f.own, err = f.own.with(path.Join(dir, IgnoreFile), dir)
	}
	return f, err
}

// neverCode are the names of what tools keep beside code, and make again.
var neverCode = []string{
	".git", ".hg", ".svn", "__pycache__", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache",
	".cache", ".tox", ".nox", ".pixi", "node_modules", ".DS_Store",
}

// markers are files by which a virtual environment, a conda environment and a cache are known.
var markers = []string{"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}

// skips asks .trainyardignore first, so that it can bring back anything.
func (f filter) skips(file string, isFolder bool) bool {
	if ignored, decided := f.own.decide(file, isFolder); decided && ignored {
		return true
	} else if decided && (f.own.names(file) || !isGenerated(file, isFolder)) {
		return false
	}
	ignored, _ := f.git.decide(file, isFolder)
	return ignored || isGenerated(file, isFolder)
}

// names reports whether a rule brings a file back by its very name. A broad one
// such as !*/ is not meant for .git and environments.
func (r rules) names(file string) bool {
	return slices.ContainsFunc(r, func(rule rule) bool { return rule.negated && path.Base(rule.glob) == path.Base(file) })
}

func isGenerated(file string, isFolder bool) bool {
	return slices.Contains(neverCode, path.Base(file)) ||
		isFolder && slices.ContainsFunc(markers, func(marker string) bool { return exists(path.Join(file, marker)) })
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// filterAbove returns the rules that a folder inherits from the Git repository
// that it lies in. A folder that they ignore is no part of it, and inherits none.
func filterAbove(dir string) (filter, error) {
	var below []string
	top := dir
	for !exists(path.Join(top, ".git")) {
		if top == "/" {
			return filter{}, nil
		}
		below, top = append(below, top), path.Dir(top)
	}
	var f filter
	var err error
	if f.git, err = f.git.with(path.Join(top, ".git/info/exclude"), top); err != nil {
		return f, err
	}
	for _, child := range slices.Backward(below) {
		if f, err = f.enter(path.Dir(child)); err != nil || f.skips(child, true) {
			return filter{}, err
		}
	}
	return f, nil
}
