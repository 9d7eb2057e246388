package kubernetes

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func (r *rig) hostStorage(script string) engine.Storage {
	r.cluster.OnNode(r.t, "mkdir "+r.mark+"; cd "+r.mark+"; "+script)
	return engine.Storage{Name: "shared", Kind: "host", NodePath: path.Join(r.cluster.Dir, r.mark)}
}

func mountsKeepToTheRules(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, nil)
	storage := r.hostStorage(`mkdir -p a/data b/private; echo ours >a/data/file; echo theirs >b/private/file
		ln -s ../b/private a/out; ln -s data a/alias`)
	dataset := func(path, target string) engine.Mount {
		return engine.Mount{Label: "the dataset " + path, Storage: storage, Folder: "a", Path: path, Target: target, ReadOnly: true}
	}
	cache := engine.Mount{Label: "the cache", Storage: storage, Folder: "a", Path: "new/cache", Target: engine.CacheTarget, Create: true}
	good, runners := r.plan(1, `cat /data/file /linked/file /one; touch /data/x 2>/dev/null || echo read-only; touch /trainyard/cache/x && echo $HF_HOME`)
	good.Mounts = []engine.Mount{dataset("data", "/data"), dataset("alias", "/linked"), dataset("data/file", "/one"), cache}
	r.begin(good)

	noLinks := dataset("alias", "/data")
	noLinks.NoLinks = true
	bad := map[string]engine.Attempt{}
	for words, m := range map[string]engine.Mount{"leads out": dataset("out", "/data"), "through a link": noLinks, "does not exist": dataset("typo", "/data")} {
		attempt, _ := r.plan(1, "cat /data/file")
		attempt.Mounts = []engine.Mount{m}
		r.begin(attempt)
		bad[words] = attempt
	}
	expectText(t, runners[0], "ours", "ours", "ours", "read-only", "/trainyard/cache/huggingface")
	for words, attempt := range bad {
		r.awaitFault(attempt, engine.Refused, attempt.Mounts[0].Label+" cannot be mounted", words)
		r.end(attempt)
	}
	if made := strings.Fields(cluster.OnNode(t, "ls "+r.mark+"/a")); len(made) != 4 {
		t.Errorf("the workspace's folder now has %q", made)
	}
	r.end(good)
}

func optionalMountsAreLeftOut(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, nil)
	optional := func(label string, storage engine.Storage) engine.Mount {
		return engine.Mount{Label: label, Storage: storage, Folder: "team", Path: ".", Target: "/mnt/" + label, Optional: true}
	}
	mounts := []engine.Mount{
		optional("unclaimed", engine.Storage{Kind: "pvc", Source: "none"}),
		optional("elsewhere", engine.Storage{Kind: "host", NodePath: cluster.Dir + "/not-on-this-node"}),
		optional("empty", r.hostStorage("true")),
	}
	for _, words := range []string{"cannot provide elsewhere", "cannot provide empty", ""} {
		attempt, runners := r.plan(1, "echo ran")
		attempt.Mounts = mounts
		r.begin(attempt)
		if words != "" {
			r.awaitFault(attempt, engine.LostRace, words)
		} else {
			expectText(t, runners[0], "ran")
			expectWords(t, fmt.Sprint(runners[0].State().Notices), "without unclaimed", "without elsewhere", "without empty")
		}
		r.end(attempt)
	}
}

func forbiddenMountsAreLeftOut(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, nil)
	cluster.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: baseline}}}`, r.namespace()))
	grant := engine.Mount{Label: "the storage disk", Storage: r.hostStorage("true"), Folder: ".", Path: ".", Target: "/mnt/disk", Optional: true}
	attempt, runners := r.plan(2, "ls /mnt/disk 2>/dev/null || echo without")
	attempt.Mounts = []engine.Mount{grant}
	r.begin(attempt)
	for _, each := range runners {
		expectText(t, each, "without")
		expectWords(t, fmt.Sprint(each.State().Notices), "without the storage disk", "hostPath")
	}
	r.end(attempt)

	needy, _ := r.plan(1, "true")
	needy.Mounts = []engine.Mount{grant, {Label: "the dataset", Storage: grant.Storage, Folder: ".", Path: ".", Target: "/data"}}
	r.expectRefusal(needy, engine.Refused, "hostPath")
}

func outputsOnAClaim(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, func(s *Settings) { s.OutputClaim = "runs" })
	attempt, runners := r.plan(1, `echo kept >$TRAINYARD_OUTPUT_DIR/model; cat /data/file`)
	r.expectRefusal(attempt, engine.Refused, "the output folder", "has no claim named runs")

	storage := r.hostStorage("mkdir data; echo ours >data/file")
	cluster.Apply(t, fmt.Sprintf(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {claimRef: {name: runs, namespace: %[1]s},
  accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, hostPath: {path: %[2]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: runs, namespace: %[1]s}, spec: {volumeName: %[1]s, storageClassName: "",
  accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`, r.namespace(), storage.NodePath))
	attempt.Mounts = []engine.Mount{{Label: "the dataset", Storage: engine.Storage{Kind: "pvc", Source: "runs"}, Folder: ".", Path: "data", Target: "/data"}}
	r.begin(attempt)
	expectText(t, runners[0], "ours")
	r.end(attempt)

	files := func() string { return cluster.OnNode(t, "cd "+r.mark+"; find . -type f | sort") }
	expectWords(t, files(), r.site.OutputPath(r.job)+"/model")
	check(t, r.RemoveOutput(t.Context(), r.job))
	if left := files(); left != "./data/file\n" {
		t.Errorf("the storage has %q", left)
	}
}

// No NFS server can run in the bed, so this is as far as NFS is checked.
func TestAnNFSExportBecomesAVolume(t *testing.T) {
	for source, want := range map[string]string{"files:/export/ml": "files /export/ml", "[fd00::1]:/": "fd00::1 /"} {
		if nfs := volumeOf(engine.Storage{Kind: "nfs", Source: source}).NFS; nfs.Server+" "+nfs.Path != want {
			t.Errorf("%s became %v", source, nfs)
		}
	}
}
