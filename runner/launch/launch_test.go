package launch

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/invoke"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryStandInHasItsName(t *testing.T) {
	if names := slices.Sorted(maps.Keys(standIns)); !slices.Equal(names, slices.Sorted(slices.Values(invoke.StandIns[:]))) {
		t.Errorf("%q differ from %q", names, invoke.StandIns)
	}
}

func TestOnlyTheAttemptsKeyIsAdmitted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	nodes := []Node{{Address: listener.Addr().String()}}
	for key, admitted := range map[string]bool{"this attempt": true, "the attempt before": false} {
		verdict := make(chan error)
		go func() {
			socket, err := listener.Accept()
			if err == nil {
				_, _, err = (&Gang{Key: []byte("this attempt")}).Admit(socket)
			}
			verdict <- err
		}()
		conn, err := (&Gang{Key: []byte(key), Nodes: nodes}).Dial(0)
		if served := <-verdict; (err == nil) != admitted || (served == nil) != admitted {
			t.Errorf("with the key of %s: %v, and %v", key, err, served)
		}
		if err == nil {
			check(t, conn.Close())
		}
	}

	// A caller that does not check the runner's key is still refused.
	go func() {
		if socket, err := listener.Accept(); err == nil {
			_, _, _ = (&Gang{Key: []byte("this attempt")}).Admit(socket)
		}
	}()
	_, err = ssh.Dial("tcp", nodes[0].Address, &ssh.ClientConfig{
		Auth: []ssh.AuthMethod{ssh.PublicKeys((&Gang{Key: []byte("another")}).signer())}, HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if err == nil || !strings.Contains(err.Error(), "authenticate") {
		t.Errorf("another key got %v", err)
	}
}

func TestHostLists(t *testing.T) {
	for list, want := range map[string]string{
		"worker-[0-2]": "worker-0 worker-1 worker-2", "a,n[08-11],b-0": "a n08 n09 n10 n11 b-0", "n[9-10],m1": "n9 n10 m1", "10.0.0.1,10.0.0.2": "10.0.0.1 10.0.0.2",
	} {
		if hosts, err := expandHosts(list); err != nil || strings.Join(hosts, " ") != want || compressHosts(hosts) != list {
			t.Errorf("%s is %q, %v, and again %s", list, hosts, err, compressHosts(hosts))
		}
	}
	if hosts, _ := expandHosts("r[1-2]n[1,3]"); strings.Join(hosts, " ") != "r1n1 r1n3 r2n1 r2n3" {
		t.Errorf("got %q", hosts)
	}
	for _, list := range []string{"n[1-", "n[3-1]", "n[a]", "n[0-4000000000]"} {
		if _, err := expandHosts(list); err == nil {
			t.Errorf("%s was taken", list)
		}
	}
}

func TestSrunPlacesItsTasks(t *testing.T) {
	g := &Gang{Batch: &jobspec.Batch{}}
	for i := range 3 {
		g.Nodes = append(g.Nodes, Node{Host: fmt.Sprint("n", i), Slots: 2, CPUs: 4, GPUs: 2})
	}
	job := variables{"SLURM_NTASKS": "6", "SLURM_NTASKS_PER_NODE": "2"}
	for line, want := range map[string]string{
		"":                            "n0 n0 n1 n1 n2 n2",
		"-N1 -n1":                     "n0",
		"-N 2":                        "n0 n0 n1 n1",
		"-n4":                         "n0 n0 n1 n2",
		"--ntasks-per-node 1":         "n0 n1 n2",
		"--ntasks=2 --tasks-per-n=2":  "n0 n0",
		"-w n[1-2] -n2":               "n1 n2",
		"-N1 -n1 -w n2 --jobid 5 -lu": "n2",
		"-x n0 --cpu-bind=none":       "n1 n1 n2 n2",
		"-r 2 -N1 -n1":                "n2",
		"-m cyclic":                   "n0 n1 n2 n0 n1 n2",
		"-N1 --gpus-per-task=1":       "n0[0] n0[1]",
		"-N1 -n1 --gres=gpu:a100:2":   "n0[0 1]",
		"-N1 -n1 --gres none":         "n0[]",
		"-n3 -G 4":                    "n0[0 1] n1[0] n2[0]",
		"-N4":                         "asks for 4 nodes",
		"-n 7 --ntasks-per-node=2":    "asks for 4 nodes",
		"--gres=gpu:3":                "asks for 3 GPUs",
		"-n many":                     "--ntasks must be a number",
		"-x n[0-2]":                   "no node left",
		"--het-group=1":               "no component",
		"-Y":                          "-Y in -Y is not known",
	} {
		var d demand
		var shares []share
		o, err := srunSyntax.parse(strings.Fields(line + " program -n 9"))
		if err == nil {
			d, err = g.srunDemand(o, job)
		}
		if err == nil {
			shares, _, err = g.place(d, nil)
		}
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("srun %s: %v", line, err)
			}
			continue
		}
		got := each(g.srunRanks(o, d, 0, shares), func(r rank) string {
			if r.devices == nil {
				return g.Nodes[r.node].Host
			}
			return fmt.Sprint(g.Nodes[r.node].Host, r.devices)
		})
		if strings.Join(got, " ") != want || strings.Join(o.rest, " ") != "program -n 9" {
			t.Errorf("srun %s runs %q on %q, want %s", line, o.rest, got, want)
		}
	}
}

func TestCopyLinesLabelsEachLineOnce(t *testing.T) {
	var got bytes.Buffer
	long := strings.Repeat("x", 200_000)
	check(t, CopyLines(&got, iotest.HalfReader(strings.NewReader("a\n\nb\rc\r\n"+long+"\nend")), "1: "))
	if got.String() != "1: a\n1: \n1: b\rc\r\n1: "+long+"\n1: end" {
		t.Errorf("got %.60q", got.String())
	}
}

func TestFoldersExchangeOnlyWhatIsSafe(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	write := func(side int, name, text string) {
		check(t, os.WriteFile(filepath.Join(dirs[side], name), []byte(text), 0o644))
	}
	var folders [2]*Folder
	for side, dir := range dirs {
		write(side, "both", "")
		write(side, "kind", "")
		var err error
		folders[side], err = OpenFolder(dir)
		check(t, err)
		t.Cleanup(func() { check(t, folders[side].Close()) })
	}
	send := func(from int) []byte {
		var stream bytes.Buffer
		check(t, folders[from].Send(1-from, &stream, func() error { return nil }))
		return stream.Bytes()
	}
	nothing := len(send(0))

	write(0, "both", "the script's")
	write(1, "both", "a running task's")
	check(t, os.Remove(dirs[0]+"/kind"))
	check(t, os.Mkdir(dirs[0]+"/kind", 0o755))
	write(0, "kind/inside", "new")
	stream := send(0)
	if err := folders[1].Receive(0, bytes.NewReader(stream[:512])); err != io.ErrUnexpectedEOF {
		t.Errorf("a stream that was cut off gave %v", err)
	}
	check(t, folders[1].Receive(0, bytes.NewReader(stream)))
	for name, want := range map[string]string{"both": "a running task's", "kind/inside": "new"} {
		if got, err := os.ReadFile(filepath.Join(dirs[1], name)); string(got) != want {
			t.Errorf("%s has %q, %v", name, got, err)
		}
	}
	if back := send(1); len(send(0)) != nothing || bytes.Contains(back, []byte("inside")) || !bytes.Contains(back, []byte("a running task's")) {
		t.Error("a file travels again, or a change does not")
	}
}
