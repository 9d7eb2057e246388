// Package s3test starts real S3-compatible storage for tests: SeaweedFS, on loopback.
package s3test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/models/blob/s3"
)

const (
	bucket   = "trainyard"
	region   = "us-east-1"
	patience = 2 * time.Minute
)

// Server is storage with one bucket.
type Server struct {
	config s3.Config
	client *minio.Client
}

// Start returns storage that lasts as long as the test. It takes some seconds, so share it among subtests.
func Start(t testing.TB) *Server {
	t.Helper()
	programs := os.Getenv("TRAINYARD_TEST_SEAWEEDFS")
	testenv.Need(t, programs != "", "set TRAINYARD_TEST_SEAWEEDFS to a folder that holds weed")
	dir, keys := t.TempDir(), s3.Config{Region: region, AccessKey: rand.Text(), SecretKey: rand.Text()}
	check(t, os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil,
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
		keys.AccessKey, keys.SecretKey), 0o600))
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=32",
		"-volume.minFreeSpace=0", "-master.raftHashicorp", "-master.electionTimeout=1s",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	parts := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports := testenv.FreePorts(t, len(parts))
	for i, part := range parts {
		args = append(args, fmt.Sprintf("-%s=%d", part, ports[i]))
	}
	// The shell ends the server when its input closes, in whatever way the tests end.
	keeper := exec.Command("sh", append([]string{"-c", `"$0" "$@" >log 2>&1 & read -r _; kill -9 $!; wait`, filepath.Join(programs, "weed")}, args...)...)
	// A young master waits 15 seconds before it makes a second volume.
	keeper.Dir, keeper.Env = dir, []string{"HOME=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	lifeline, err := keeper.StdinPipe()
	check(t, err)
	check(t, keeper.Start())
	t.Cleanup(func() {
		check(t, lifeline.Close())
		check(t, keeper.Wait())
	})

	host := net.JoinHostPort("127.0.0.1", strconv.Itoa(ports[0]))
	keys.URL = "http://" + host + "/" + bucket
	client, err := minio.New(host, &minio.Options{Creds: credentials.NewStaticV4(keys.AccessKey, keys.SecretKey, ""), Region: region, MaxRetries: 1})
	check(t, err)
	probe := make([]byte, 64<<10)
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		_ = client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) // the put tells
		if _, err = client.PutObject(t.Context(), bucket, "ready", bytes.NewReader(probe), int64(len(probe)), minio.PutObjectOptions{}); err == nil {
			return &Server{keys, client}
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("SeaweedFS did not start: %v\n%s", err, log[max(0, len(log)-4000):])
		}
	}
}

// NewFolder returns the settings of an empty folder in the bucket.
func (s *Server) NewFolder() s3.Config {
	config := s.config
	config.URL += "/" + rand.Text()
	return config
}

// Objects returns the names of the objects in a folder.
func (s *Server) Objects(t testing.TB, folder s3.Config) (names []string) {
	t.Helper()
	prefix := strings.TrimPrefix(folder.URL, s.config.URL+"/") + "/"
	for object := range s.client.ListObjects(t.Context(), bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		check(t, object.Err)
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
	return names
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
