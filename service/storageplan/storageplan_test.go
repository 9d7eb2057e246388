package storageplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

type question = client.StorageQuestion

func TestPlans(t *testing.T) {
	for want, asked := range map[string]question{
		"1365 [{500 3.6 1800} {1000 2.4 2400}]":                {Checkpoint: "200GB", Within: "20m"},
		"1024 [{250 4.8 1200} {500 2.4 1200} {1000 1.2 1200}]": {Checkpoint: "200GB", Within: "20m", K: 6, Tiers: []int{250, 500}},
		"1800 [{500 3.6 1800} {1000 2.4 2400}]":                {Checkpoint: "225GB", Within: "1024s"}, // exactly three steps
		"97 [{500 8.4 4200} {1000 8.4 8400}]":                  {Checkpoint: "1TB", Within: "1d"},      // room decides, not speed
		"1 [{500 1.2 600} {1000 1.2 1200}]":                    {Checkpoint: "1KB", Within: "1h"},
	} {
		plan, err := Make(asked, nil)
		if got := fmt.Sprint(plan.Bandwidth, plan.Tiers); err != nil || got != want {
			t.Errorf("%+v gives %s, want %s; %v", asked, got, want, err)
		}
	}
}

func TestComparisons(t *testing.T) {
	plan, err := Make(question{Checkpoint: "200GB", Within: "20m", Measured: 800}, []client.Storage{{Name: "fast", WriteSpeed: 2048}, {Name: "unmeasured"}})
	if got, want := fmt.Sprint(plan.Measured), "[{ 800 <nil> false 34m8s} {fast 2048 <nil> true 13m20s}]"; err != nil || got != want {
		t.Errorf("got %s, want %s; %v", got, want, err)
	}
}

func TestEveryBadInputIsNamed(t *testing.T) {
	for _, asked := range []question{
		{Checkpoint: "200", Within: "20", K: 9, Tiers: []int{0}, Measured: -1},
		{Checkpoint: "0", Within: "0s", K: math.NaN(), Tiers: []int{-5}, Measured: math.MaxInt64},
	} {
		_, err := Make(asked, nil)
		if problems, _ := errors.AsType[jobspec.Problems](err); len(problems) != 5 {
			t.Errorf("%+v gives %v", asked, err)
		}
	}
}

func TestTheSystemReadsTheMountLines(t *testing.T) {
	const path = `/mnt/team's $data\x`
	command, fstab := MountLines(client.Storage{Kind: client.NFS, Source: "files:/export/ml", MountPath: path, ReadOnly: true})
	words, err := exec.Command("sh", "-c", `mkdir() { :; }; mount() { printf '%s|' "$@"; }; `+command).Output()
	if want := "-t|nfs|-o|ro,hard,timeo=600|files:/export/ml|" + path + "|"; err != nil || string(words) != want {
		t.Errorf("the shell read %q, want %q; %v", words, want, err)
	}
	if _, err := exec.LookPath("findmnt"); err != nil {
		t.Skip("needs findmnt, from util-linux")
	}
	file := filepath.Join(t.TempDir(), "fstab")
	if err := os.WriteFile(file, []byte(fstab+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.Command("findmnt", "--fstab", "--tab-file", file, "--json").Output()
	var read struct{ Filesystems []map[string]string }
	if err = errors.Join(err, json.Unmarshal(output, &read)); err != nil || len(read.Filesystems) != 1 ||
		read.Filesystems[0]["target"] != path || read.Filesystems[0]["source"] != "files:/export/ml" || read.Filesystems[0]["fstype"] != "nfs" {
		t.Errorf("findmnt read %q as %s; %v", fstab, output, err)
	}
}
