package e2e

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

func TestAGeneratedClientRunsAJob(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	write := func(name string, data []byte) { check(t, os.WriteFile(filepath.Join(folder, name), data, 0o600)) }
	run := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = folder
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	for _, name := range []string{"go.mod", "go.sum", "apiuser/main.go"} {
		data, err := os.ReadFile(filepath.Join("..", "tools", name))
		check(t, err)
		write(filepath.Base(name), data)
	}
	output, err := run("mod", "download")
	testenv.Need(t, err == nil, "the generator cannot be downloaded: "+output)

	server := startServer(t)
	write("openapi.json", []byte(server.anonymous().call("GET", "/openapi.json", "").expect(200).body))
	if output, err := run("tool", "oapi-codegen", "-generate", "types,client", "-package", "main", "-o", "client.go", "openapi.json"); err != nil {
		t.Fatalf("generate the client: %v\n%s", err, output)
	}

	const script = `echo starting; echo "loss 0.$RANK"; echo weights > "$TRAINYARD_OUTPUT_DIR/model-$RANK.txt"`
	write("code.tar", tarOf(t, "train.sh", script))

	output, err = run("run", "-buildvcs=false", "-tags", "generated", ".", server.url, password, "code.tar")
	if want := "succeeded\nworker-1 loss 0.1\nweights\n"; err != nil || output != want {
		t.Errorf("the client ended with %v, and printed:\n%.3000s\nwant:\n%s", err, output, want)
	}
}

// tarOf returns an archive of one file.
func tarOf(t testing.TB, name, content string) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
	_, err := archive.Write([]byte(content))
	check(t, err)
	check(t, archive.Close())
	return data.Bytes()
}
