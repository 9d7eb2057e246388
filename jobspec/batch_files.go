package jobspec

import (
	"cmp"
	"fmt"
	"path"
	"strings"
)

// FileFacts are what the patterns in a batch script's file names stand for.
type FileFacts struct {
	JobID int64
	// ArrayID is 0 outside an array.
	ArrayID    int64
	Index      int
	Name, User string
	// Host is the instance's name, and Step is empty for the script itself.
	Host, Step           string
	Node, Task, Restarts int
}

// FileFacts returns those of a job's first attempt. The spec must have its defaults.
func (s Spec) FileFacts(jobID, arrayID int64, index int, owner string) FileFacts {
	if s.Batch != nil {
		owner = cmp.Or(s.Batch.SubmitUser, owner)
	}
	return FileFacts{JobID: jobID, ArrayID: arrayID, Index: index, Name: s.Name, User: owner, Host: s.Instances()[0].Name}
}

// FileName fills in a pattern such as slurm-%j.out. What the dialect does not know stays as written.
func (d Dialect) FileName(pattern string, f FileFacts) string {
	if d == LSF {
		return strings.NewReplacer("%J", fmt.Sprint(cmp.Or(f.ArrayID, f.JobID)), "%I", fmt.Sprint(f.Index)).Replace(pattern)
	}
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	}
	// Slurm's own value for "no index", and its widest padding.
	const noIndex, widest = 4294967294, 10
	values := map[byte]any{
		'j': f.JobID, 'J': f.JobID, 'A': cmp.Or(f.ArrayID, f.JobID), 'a': int64(f.Index), 'b': f.Index % 10, 'n': f.Node, 't': f.Task, 'r': f.Restarts,
		'x': f.Name, 'u': f.User, 'N': f.Host, 's': cmp.Or(f.Step, "batch"), '%': "%",
	}
	if f.ArrayID == 0 {
		values['a'] = int64(noIndex)
	}
	var name strings.Builder
	for {
		before, rest, found := strings.Cut(pattern, "%")
		if name.WriteString(before); !found {
			return name.String()
		}
		letters, width := strings.TrimLeft(rest, "0123456789"), 0
		if pattern = rest; letters == "" || values[letters[0]] == nil {
			name.WriteByte('%')
			continue
		}
		_, _ = fmt.Sscan(strings.TrimLeft(rest[:len(rest)-len(letters)], "0"), &width) // there may be none
		if text, isText := values[letters[0]].(string); isText {
			name.WriteString(text)
		} else {
			fmt.Fprintf(&name, "%0*d", min(width, widest), values[letters[0]])
		}
		if pattern = letters[1:]; letters[0] == 'J' && f.Step != "" {
			name.WriteString("." + f.Step)
		}
	}
}

// OutputFile is where one of a script's streams goes.
type OutputFile struct {
	// Path is absolute, or else relative to the submitted folder. It is empty for none.
	Path   string
	Append bool
}

// Files returns those of standard output and standard error, which may be the same.
// isFolder says whether a Path is a folder, in which LSF names the file itself.
func (b *Batch) Files(f FileFacts, isFolder func(path string) bool) [2]OutputFile {
	file := func(pattern string, appends bool, extension string) OutputFile {
		if pattern == "" || pattern == "/dev/null" {
			return OutputFile{}
		}
		name := b.Locate(b.Dialect.FileName(pattern, f))
		if b.Dialect == LSF && (strings.HasSuffix(pattern, "/") || isFolder(name)) {
			own := "%J"
			if f.ArrayID != 0 {
				own = "%J.%I"
			}
			name = path.Join(name, LSF.FileName(own, f)+extension)
		}
		// A later attempt keeps what the earlier ones wrote.
		return OutputFile{Path: name, Append: appends || f.Restarts > 0}
	}
	output := file(b.Output, b.AppendOutput, ".out")
	if b.Error == "" {
		return [2]OutputFile{output, output}
	}
	return [2]OutputFile{output, file(b.Error, b.AppendError, ".err")}
}

// Locate takes a path as the script would from its WorkDir. The result is
// relative to the submitted folder if it lies inside, or was written so.
func (b *Batch) Locate(name string) string {
	if !path.IsAbs(name) {
		name = path.Join(b.WorkDir, name)
	}
	if name = path.Clean(name); b.SubmitDir != "" && b.SubmitDir != "/" {
		if inside, ok := strings.CutPrefix(name+"/", path.Clean(b.SubmitDir)+"/"); ok {
			return path.Clean(inside)
		}
	}
	return name
}

// Stored returns the file's path in the job's output folder, which has it unless the script runs in place.
func (o OutputFile) Stored() string {
	if path.IsAbs(o.Path) || strings.HasPrefix(o.Path, "../") {
		return path.Base(o.Path)
	}
	return o.Path
}

// KeptFolder is where a job's output folder has what a script wrote in an uploaded folder.
const KeptFolder = "work"

// RunsOnce reports whether the command runs on the first instance alone, and starts the others' work itself.
func (s Spec) RunsOnce() bool { return s.Batch != nil || s.Framework == MPI }
