package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func withDatasets(command string, datasets ...jobspec.Dataset) jobspec.Spec {
	spec := shell(command, 1)
	spec.Datasets = datasets
	return spec
}

func TestDatasetsAreMounted(t *testing.T) {
	for _, uid := range []int{0, ordinaryUID} {
		t.Run(fmt.Sprint("uid ", uid), func(t *testing.T) {
			t.Parallel()
			options := []serverOption{withStorage, func(s *server) { s.flags = append(s.flags, "--mount", s.home) }}
			if os.Geteuid() == 0 || uid == 0 {
				options = append(options, withUID(uid))
			}
			server := startServer(t, options...)
			needNamespaces(t, server)
			ann := server.member("ann", "vision", "developer")
			for name, text := range map[string]string{"vision/v1/a": "one", "vision/v2/a": "two", "vision/scratch/a": "", "speech/a": "theirs"} {
				server.putOnStorage(name, text)
			}
			server.registerStorage("vision")
			shared := new(jobspec.Shared)
			ann.createAsset(client.Datasets, client.AssetFields{Name: "faces", Path: new("v1"), Visibility: shared})
			ann.createAsset(client.Datasets, client.AssetFields{Name: "scratch", Path: new("scratch"), Writable: new(true)})
			ann.createAsset(client.Datasets, client.AssetFields{Name: "file", Path: new("v2/a")})
			_, err := server.admin.ChangeDefaults(t.Context(), "vision", client.WorkspaceDefaultsChange{CachePath: new("cache")})
			check(t, err)

			spec := withDatasets(`exec 2>/dev/null; cat /mnt/data/faces/a /opt/new/file
				for dir in /mnt/data/faces /ro /tmp/rw "$HF_HOME" '`+server.storagePath()+`'/{vision,speech}; do mkdir -p "$dir/made" && echo yes || echo no; done
				ls '`+server.storagePath()+`'; df -k --output=size /dev/shm | tail -1 | tr -d ' '`,
				jobspec.Dataset{Name: "faces"}, jobspec.Dataset{Name: "scratch", MountPath: "/tmp/rw"},
				jobspec.Dataset{Name: "scratch", MountPath: "/ro", ReadOnly: true}, jobspec.Dataset{Name: "file", MountPath: "/opt/new/file"})
			spec.Roles[0].SharedMemory = 64 << 20
			first := ann.submit(spec)
			first.awaitState(client.Succeeded)
			first.expectTexts("worker-0", "one", "two", "no", "no", "yes", "yes", "no", "no", "65536")
			for path, want := range map[string]bool{server.storagePath("vision/scratch/made"): true, server.storagePath("vision/cache/huggingface/made"): true, "/opt/new": false} {
				if _, err := os.Stat(path); (err == nil) != want {
					t.Errorf("%s: %v; want it to exist: %t", path, err, want)
				}
			}

			_, err = server.admin.GrantStorage(t.Context(), "vision", "disk", client.StorageTerms{Folder: "vision", Open: true}, false)
			check(t, err)
			opened := ann.submit(shell(`cd '`+server.storagePath()+`'; ls; cat vision/v2/a; mkdir vision/made`, 1))
			opened.awaitState(client.Succeeded)
			opened.expectTexts("worker-0", "vision", "two")

			_, err = ann.AddDatasetVersion(t.Context(), "vision", "faces", client.NewDatasetVersion{Path: "v2"})
			check(t, err)
			clone, err := ann.Clone(t.Context(), "vision", first.id)
			check(t, err)
			if got := clone.Spec.Datasets[0]; got != (jobspec.Dataset{Name: "faces", Version: 1, MountPath: "/mnt/data/faces", ReadOnly: true}) {
				t.Errorf("the clone has %+v", got)
			}
			// An admin's job sees the machine's own /var, which must not gain a folder.
			trusted := server.signIn("admin", "vision").submit(withDatasets("cat /var/faces-of-a-test/a; test -d /var/lib", jobspec.Dataset{Name: "faces", MountPath: "/var/faces-of-a-test"}))
			trusted.awaitState(client.Succeeded)
			trusted.expectTexts("worker-0", "two")
			if _, err := os.Stat("/var/faces-of-a-test"); err == nil {
				t.Error("the mount point was made on the machine")
			}
		})
	}
}

func TestDatasetsStayOnTheirStorage(t *testing.T) {
	t.Parallel()
	server := startServer(t, withStorage)
	needNamespaces(t, server)
	ann, bob := server.member("ann", "vision", "developer"), server.member("bob", "vision", "developer")
	server.putOnStorage("speech/a", "theirs")
	server.putOnStorage("vision/real/a", "ours")
	server.registerStorage("vision")
	if _, err := ann.CreateAsset(t.Context(), "vision", client.Datasets, client.AssetFields{Name: "up", Path: new("../speech")}); !client.HasStatus(err, 422) {
		t.Errorf("a path with .. gave %v", err)
	}
	for name, target := range map[string]string{"sibling": "../speech", "absolute": server.storagePath("speech"), "server": "../../data", "inside": "real"} {
		server.putOnStorage("vision/"+name+"/a", "harmless")
		ann.createAsset(client.Datasets, client.AssetFields{Name: name, Path: &name})
		check(t, os.RemoveAll(server.storagePath("vision", name)))
		check(t, os.Symlink(target, server.storagePath("vision", name)))
		submitted := ann.submit(withDatasets("cat /d/a", jobspec.Dataset{Name: name, MountPath: "/d"}))
		if name == "inside" {
			submitted.expectFailedStart("leads through a link")
		} else {
			submitted.expectFailedStart("leads out of the workspace's storage")
		}
	}

	_, err := server.admin.GrantStorage(t.Context(), "vision", "disk", client.StorageTerms{Folder: "vision", Open: true}, false)
	check(t, err)
	// A link inside a mounted dataset is followed in the job's own view.
	check(t, os.Symlink(server.storagePath("speech"), server.storagePath("vision/real/out")))
	inner := ann.submit(withDatasets("cat /d/a /d/out/a /d/../speech/a 2>/dev/null || echo closed", jobspec.Dataset{Name: "inside", MountPath: "/d"}))
	inner.awaitState(client.Succeeded)
	inner.expectTexts("worker-0", "ours", "closed")

	bob.expectRefused(withDatasets("true", jobspec.Dataset{Name: "inside"}), "datasets[0].name")
	ann.expectRefused(withDatasets("true",
		jobspec.Dataset{Name: "inside", MountPath: "/usr/bin"}, jobspec.Dataset{Name: "inside", Version: 9, MountPath: "/d"},
		jobspec.Dataset{Name: "inside", MountPath: "/d/e"}, jobspec.Dataset{Name: "insid"}),
		"datasets[0].mount_path datasets[1].version datasets[2].mount_path datasets[3].name")

	gate := newGate(t)
	spec := withDatasets("echo ran", jobspec.Dataset{Name: "inside"})
	spec.DependsOn = []jobspec.Dependency{{Job: ann.submit(shell(gate.wait, 1)).id}}
	waiting := ann.submit(spec)
	check(t, server.admin.RevokeStorage(t.Context(), "vision", "disk", true))
	gate.open()
	waiting.expectFailedStart("no longer granted")
}

func TestARemovedMembersWaitingJobsGetNothing(t *testing.T) {
	t.Parallel()
	server := startServer(t, withStorage)
	needNamespaces(t, server)
	ann, admin := server.member("ann", "vision", "developer"), server.signIn("admin", "vision")
	server.putOnStorage("vision/a", "ours")
	server.registerStorage("vision")
	_, err := admin.GrantStorage(t.Context(), "vision", "disk", client.StorageTerms{Folder: "vision", Open: true}, false)
	check(t, err)
	admin.createAsset(client.Secrets, client.AssetFields{Name: "KEY", Value: new("swordfish"), Visibility: new(jobspec.Shared)})

	gate, read := newGate(t), "cat '"+server.storagePath("vision/a")+"' 2>/dev/null || echo closed"
	running := job{admin, ann.submit(shell(read+"; "+gate.wait, 1)).id}
	running.awaitLine("ours")
	spec := shell(read, 1)
	spec.DependsOn = []jobspec.Dependency{{Job: running.id}}
	plain := job{admin, ann.submit(spec).id}
	spec.Secrets = []string{"KEY"}
	withSecret := job{admin, ann.submit(spec).id}
	check(t, admin.RemoveMember(t.Context(), "vision", "ann"))
	gate.open()
	plain.awaitState(client.Succeeded)
	plain.expectTexts("worker-0", "closed")
	withSecret.expectFailedStart("has left the workspace")
}
