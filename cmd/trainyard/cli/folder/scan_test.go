package folder

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write makes files, each given as PATH or PATH=CONTENT.
func write(t *testing.T, top string, files ...string) string {
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		name = filepath.Join(top, name)
		check(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)))
	}
	return top
}

func scanned(t *testing.T, dir string) (names []string) {
	t.Helper()
	listing, err := Scan(t.Context(), dir)
	check(t, err)
	for _, file := range listing.Files {
		if file.Kind != client.KindFolder {
			names = append(names, strings.TrimSuffix(file.Path+">"+file.Target, ">"))
		}
	}
	slices.Sort(names)
	return names
}

func expect(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := scanned(t, dir); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestIgnoreRulesAgreeWithGit(t *testing.T) {
	program, top := testenv.Program(t, "git"), t.TempDir()
	git := func(dir string, args ...string) []string {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		output, err := cmd.Output()
		check(t, err)
		return slices.Sorted(strings.FieldsFuncSeq(string(output), func(r rune) bool { return r == 0 }))
	}
	git(top, "init")
	for _, dir := range []string{"", "a/", "a/b/", "a/a/b/", "b/", "data/", "data/a/"} {
		for _, name := range []string{"x.py", "x.pt", "ab", "#n", "!n", "{a,b}", "sp ", "é.py"} {
			write(t, top, dir+name)
		}
	}
	patterns := []string{"*", "*/", "*.py", "*.p[!y]", "*.p[s-z]", "?.pt", "a", "a/", "/a", "a/b", "a/*", "a/**", "a/**/", "**/b", "**/a/b", "a/**/x.py", "**",
		"data/*", "data/", "/*", "*/x.pt", "a**", "**.py", "ab/", "#n", `\#n`, `\!n`, "{a,b}", `sp\ `, "x.py  ", "x.py\r", "[", "/", "é.*"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 250 {
		var files []string
		for _, file := range []string{".git/info/exclude=", ".gitignore=", "a/.gitignore="} {
			for range random.IntN(4) {
				file += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + "\n"
			}
			files = append(files, file)
		}
		write(t, top, files...)
		for _, dir := range []string{top, top + "/a"} {
			want := git(dir, "ls-files", "-z", "--others", "--exclude-standard")
			// A folder that its repository ignores is uploaded all the same when asked for.
			if got := scanned(t, dir); !slices.Equal(got, want) && (dir == top || len(want) > 0) {
				t.Fatalf("in %s with %q\ngot  %q\nwant %q", dir, files, got, want)
			}
		}
	}
}

func TestEnvironmentsAndCachesStayBehind(t *testing.T) {
	top := write(t, t.TempDir(), "train.py", "env/__init__.py", ".git/HEAD", "any/pyvenv.cfg", "conda/conda-meta/history",
		"src/__pycache__/a.pyc", "target/CACHEDIR.TAG", ".gitignore=!*/\n.*ignore")
	expect(t, top, "env/__init__.py", "train.py")
	write(t, top, IgnoreFile+"=!*/")
	expect(t, top, "env/__init__.py", "train.py")
	write(t, top, IgnoreFile+"=!.git/")
	expect(t, top, ".git/HEAD", "env/__init__.py", "train.py")
}

func TestTrainyardignoreComesBeforeGitignore(t *testing.T) {
	top := write(t, t.TempDir(), IgnoreFile+"=!*.yaml\ndocs/\n.*ignore", "conf/.gitignore=*", "conf/local.yaml", "conf/key", "docs/a.md")
	expect(t, top, "conf/local.yaml")
}

func TestAnIgnoredFolderThatIsAskedForIsUploaded(t *testing.T) {
	top := write(t, t.TempDir(), ".git/HEAD", ".gitignore=*", "project/train.py")
	expect(t, top+"/project", "train.py")
}

func TestLinksAreKeptOnlyInside(t *testing.T) {
	top := write(t, t.TempDir(), "outside", "code/src/a") + "/code"
	check(t, errors.Join(os.Symlink("src/a", top+"/near"), os.Symlink(top+"/src/a", top+"/src/absolute"),
		os.Symlink("../outside", top+"/out"), syscall.Mkfifo(top+"/pipe", 0o600), os.Chmod(top+"/src/a", 0o700)))
	expect(t, top, "near>src/a", "src/a", "src/absolute>a")
	listing, err := Scan(t.Context(), top)
	if text := fmt.Sprint(listing.Warnings); err != nil || !strings.Contains(text, `"out", which is a link`) || !strings.Contains(text, `"pipe"`) {
		t.Errorf("got the warnings %s, %v", text, err)
	}
	if i := slices.IndexFunc(listing.Files, func(f client.UploadFile) bool { return f.Executable }); i < 0 || listing.Files[i].Path != "src/a" {
		t.Errorf("the executable bit is lost: %+v", listing.Files)
	}
}

func TestAHomeFolderIsRefused(t *testing.T) {
	top := write(t, t.TempDir(), "home/project/train.py")
	t.Setenv("HOME", top+"/home")
	for _, dir := range []string{top, top + "/home"} {
		if _, err := Scan(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "home folder") {
			t.Errorf("%s: %v", dir, err)
		}
	}
	expect(t, top+"/home/project", "train.py")
	expect(t, write(t, top+"/home", IgnoreFile+"=.*"), "project/train.py")
}

func TestAnOversizedFolderNamesItsBiggestParts(t *testing.T) {
	top := write(t, t.TempDir(), "a.py", "runs/1/model.pt", "data.bin")
	check(t, errors.Join(os.Truncate(top+"/runs/1/model.pt", 2<<30), os.Truncate(top+"/data.bin", 1<<20)))
	_, err := Scan(t.Context(), top)
	if err == nil {
		t.Fatal("it was taken")
	}
	if lines := strings.Split(err.Error(), "\n"); !strings.Contains(lines[1], `2 GiB`) || !strings.Contains(lines[1], `"runs/"`) || !strings.Contains(lines[2], "data.bin") {
		t.Error(err)
	}
}
