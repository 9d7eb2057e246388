package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tree makes files, and the folders above them, in a folder that all may enter.
func tree(t *testing.T, files map[string]os.FileMode) string {
	t.Helper()
	dir := realPaths([]string{t.TempDir()})[0]
	for name, mode := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte("text"), mode))
	}
	check(t, os.Chmod(dir, 0o755))
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSecretsAreWhatOthersCannotRead(t *testing.T) {
	dir := tree(t, map[string]os.FileMode{"passwd": 0o644, "shadow": 0o640, "ssh/key": 0o600, "ssh/key.pub": 0o644, "private/key": 0o644})
	check(t, os.Chmod(dir+"/private", 0o710))
	if got, want := appendSecrets(nil, dir, configDepth), []string{dir + "/private", dir + "/shadow", dir + "/ssh/key"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestToolchainsComeWithoutTheirSurroundings(t *testing.T) {
	home := tree(t, map[string]os.FileMode{
		".pyenv/shims/python": 0o755, ".pyenv/versions/3/bin/python": 0o755,
		".cargo/bin/cargo": 0o755, ".cargo/credentials.toml": 0o644,
		".local/bin/tool": 0o755, ".local/lib/module": 0o644, ".local/share/keyrings/login": 0o644,
		"bin/script": 0o755, "lib/helper": 0o644, "project/.venv/bin/python": 0o755, "project/.env": 0o644,
		"base/bin/python": 0o755, "base/lib/os.py": 0o644, "envs/listed/conda-meta/history": 0o644, ".conda/environments.txt": 0o644,
	})
	check(t, os.WriteFile(home+"/project/.venv/pyvenv.cfg", []byte("home = "+home+"/base/bin\n"), 0o644))
	check(t, os.WriteFile(home+"/.conda/environments.txt", []byte(home+"/envs/listed\n"+home+"/project\n"), 0o644))
	t.Setenv("HOME", home)
	path := ".:/:" + home
	for _, dir := range []string{".pyenv/shims", ".cargo/bin", ".local/bin", "bin", "project/.venv/bin/"} {
		path += ":" + home + "/" + dir
	}
	t.Setenv("PATH", path)

	found := toolchains()
	for name, want := range map[string]bool{
		".pyenv/versions/3": true, ".cargo/bin/cargo": true, ".local/lib/module": true, "bin/script": true,
		"project/.venv/lib": true, "base/lib/os.py": true, "envs/listed": true,
		".cargo/credentials.toml": false, ".local/share/keyrings": false, "lib/helper": false, "project/.env": false,
	} {
		if withinAny(filepath.Join(home, name), found) != want {
			t.Errorf("%s: want visible %t, among %q", name, want, found)
		}
	}
}
