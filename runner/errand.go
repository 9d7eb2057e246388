package runner

import (
	"cmp"
	"encoding/json"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/runner/sandbox"
)

const errandSource = "errand"

// Errand is what an engine asks of a node that it reaches only through
// containers. The answer is one line of standard output.
type Errand struct {
	// Locate and ForAll are as in sandbox.Volume.Locate.
	Locate []sandbox.Volume `json:"locate,omitempty"`
	ForAll bool             `json:"for_all,omitempty"`
	// URL and Interface ask for the address that a Boot with them would give.
	URL       string `json:"url,omitempty"`
	Interface string `json:"interface,omitempty"`
	// HostRoot is where the container has the node's files. It asks for the node's mounts and firewall rules.
	HostRoot string `json:"host_root,omitempty"`
	// Stay is how long to live after the answer, which keeps the container's mounts in place.
	Stay time.Duration `json:"stay,omitempty"`
}

// Answer is the result of an Errand.
type Answer struct {
	// Size is that of this program, which tells a whole copy from a cut one.
	Size    int64       `json:"size"`
	Located []Located   `json:"located,omitempty"`
	Address string      `json:"address,omitempty"`
	Host    *probe.Host `json:"host,omitempty"`
}

// Located is a volume's path, or why it has none.
type Located struct {
	Path  string `json:"path,omitempty"`
	Error string `json:"error,omitempty"`
}

// Args returns the arguments that make this binary run the errand.
func (e Errand) Args() []string {
	text, _ := json.Marshal(e) // strings and numbers cannot fail
	return invoke.Args(errandSource, string(text))
}

func runErrand(text string) error {
	var errand Errand
	if err := json.Unmarshal([]byte(text), &errand); err != nil {
		return err
	}
	self, err := os.Stat(os.Args[0])
	if err != nil {
		return err
	}
	answer := Answer{Size: self.Size(), Located: make([]Located, len(errand.Locate))}
	for i, volume := range errand.Locate {
		if answer.Located[i].Path, err = volume.Locate(errand.ForAll); err != nil {
			answer.Located[i].Error = err.Error()
		}
	}
	if errand.URL != "" {
		if answer.Address, err = errand.address(); err != nil {
			return err
		}
	}
	if errand.HostRoot != "" {
		if answer.Host, err = probe.ReadHost(errand.HostRoot); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(answer); err != nil {
		return err
	}
	time.Sleep(errand.Stay)
	return nil
}

func (e Errand) address() (string, error) {
	if e.Interface != "" {
		address, err := addressOn(e.Interface)
		return address.String(), err
	}
	server, err := url.Parse(e.URL)
	if err != nil {
		return "", err
	}
	// Connecting a UDP socket chooses a route, and sends nothing.
	conn, err := net.DialTimeout("udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")), dialTimeout)
	if err != nil {
		return "", &unreachable{e.URL, err}
	}
	defer func() { _ = conn.Close() }()
	address, _, err := net.SplitHostPort(conn.LocalAddr().String())
	return address, err
}
