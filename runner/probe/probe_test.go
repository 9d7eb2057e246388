package probe

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
)

func TestClockBoundsHoldTheOffset(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for _, offset := range []time.Duration{-90 * time.Second, 5 * time.Second} {
		clock := Clock(t.Context(), server.Client(), server.URL, func() time.Time { return time.Now().Add(offset) })
		if clock.Error != "" || clock.Least > offset || clock.Most < offset {
			t.Errorf("an offset of %s is bounded by %+v", offset, clock)
		}
	}
}

func TestGPUFaults(t *testing.T) {
	for row, want := range map[string]string{
		"GPU-a, 550.54, 3, 0, [N/A], Not Active":                      "",
		"GPU-a, 550.54, 3, [N/A], [N/A], [N/A]\r":                     "",
		"GPU-a, 550.54, 3, 4, No, Not Active":                         "GPU-a has uncorrected memory errors (4)",
		"GPU-a, 550.54, 3, 0, Yes, Not Active":                        "GPU-a has memory pages that wait to be retired",
		"GPU-a, 550.54, 3, 0, No, Active":                             "GPU-a is slowed down by its hardware, for heat or power",
		"GPU-a, 550.54, 3, [GPU requires reset], [N/A], [N/A]":        "GPU-a no longer answers its driver",
		"Unable to determine the device handle for GPU0: GPU is lost": "nvidia-smi lists 0 of 1 GPUs",
	} {
		if got := GPUFault(wire.GPUReport{Devices: ParseGPUs(row + "\n")}, 1); got != want {
			t.Errorf("%q gives %q, want %q", row, got, want)
		}
	}
}

func TestRemappedRows(t *testing.T) {
	devices := []wire.GPUState{{UUID: "GPU-a"}, {UUID: "GPU-b"}, {UUID: "GPU-c"}}
	AddRemaps(devices, "GPU-a, 0, 0\nGPU-b, 0, 1\nGPU-c, [N/A], [N/A]\n")
	if devices[0].Fault != "" || devices[1].Fault == "" || devices[2].Fault != "" {
		t.Errorf("got %+v", devices)
	}
}

func TestParseMounts(t *testing.T) {
	got := ParseMounts(`1 0 0:1 / / rw - overlay overlay rw
2 1 8:1 / /host ro shared:1 - ext4 /dev/sda1 rw
3 2 0:9 / /host/mnt/my\040data rw - nfs4 nas:/data rw
4 1 0:9 / /hostile rw - tmpfs tmpfs rw`,
		"\ufeff#old:/x /mnt/old nfs defaults\r\n\r\nnas:/data\t/mnt/my\\040data/ nfs _netdev 0 0\r\n/dev/b /b ext4 noauto\n/dev/c /c ext4 noauto,x-systemd.automount\n/dev/d none swap", "/host")
	want := &wire.MountTable{
		Mounted: []wire.MountPoint{{Path: "/", Type: "ext4", Source: "/dev/sda1"}, {Path: "/mnt/my data", Type: "nfs4", Source: "nas:/data"}},
		AtBoot:  []string{"/mnt/my data", "/c"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestARuleThatPacketsGetPastIsAFlaw(t *testing.T) {
	networks := []string{"192.0.2.0/24", "2001:db8::/32"}
	rules, jump := strings.Join(IPv4.rules(networks), "\n")+"\n", "-A FORWARD -j "+chain+"\n"
	for saved, sound := range map[string]bool{
		jump + rules: true, rules: false, jump: false, "-A FORWARD -j ACCEPT\n" + jump + rules: false, jump + "-A " + chain + " -j RETURN\n" + rules: false,
	} {
		if flaw := IPv4.Flaw(saved, networks); (flaw == "") != sound {
			t.Errorf("%q has the flaw %q", saved, flaw)
		}
	}
}

func TestTheTransportComesFromNCCLsLog(t *testing.T) {
	if got := SummariseAllReduce("n1:7:9 [0] NCCL INFO Using network IB\ntrainyard: summed with nccl\n"); got != "summed with nccl over IB" {
		t.Errorf("got %q", got)
	}
}
