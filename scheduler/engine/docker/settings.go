package docker

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/registry"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

const (
	// maxHosts keeps a connection to each within a server's means.
	maxHosts    = 500
	hostNetwork = "host"
	// fallbackProbeImage has the C library that nvidia-smi needs.
	fallbackProbeImage = "ubuntu:24.04"
)

// Settings are a Docker pool's.
type Settings struct {
	Hosts       []string `json:"hosts,omitempty" help:"The servers, each as ssh://USER@HOST, tcp://HOST:2376 or unix:///PATH, with NAME= before it to name the node. Leave it empty to use the Docker of the machine that runs Trainyard."`
	SSHKey      string   `json:"ssh_key,omitempty" secret:"true" lines:"true" help:"For ssh:// hosts, a private key without a passphrase."`
	SSHHostKeys string   `json:"ssh_host_keys,omitempty" lines:"true" help:"The keys that ssh:// hosts may show, one a line, as ssh-keyscan prints them or as SHA256: fingerprints."`
	TLSCA       string   `json:"tls_ca,omitempty" lines:"true" help:"For tcp:// hosts, the certificate that signed theirs (ca.pem)."`
	TLSCert     string   `json:"tls_cert,omitempty" lines:"true" help:"For tcp:// hosts, the client's certificate (cert.pem)."`
	TLSKey      string   `json:"tls_key,omitempty" secret:"true" lines:"true" help:"For tcp:// hosts, the client's key (key.pem)."`
	container.Settings
	GangNetwork    string `json:"gang_network,omitempty" help:"The network of gangs that span servers: host, or an attachable overlay or other Docker network that joins them."`
	Interface      string `json:"interface,omitempty" help:"On the host network, the interface or the network (10.1.0.0/16) that instances use for each other. By default, the one that leads to Trainyard."`
	User           string `json:"user,omitempty" help:"The UID:GID that jobs run as, and that owns what they write. By default, their image's user."`
	RegistryLogins string `json:"registry_logins,omitempty" secret:"true" lines:"true" help:"One line for each private registry: HOST USER PASSWORD."`
	AlwaysPull     bool   `json:"always_pull,omitempty" help:"Pull a job's image at each start, and not only where it is missing."`
	ProbeImage     string `json:"probe_image,omitempty" help:"An image with glibc in which to run nvidia-smi. By default the default image, or else ubuntu:24.04."`
	SimulateGPUs   int    `json:"simulate_gpus,omitempty" help:"Declare this many GPUs on each host, in place of real ones, to try the pool out."`
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// Check returns what is wrong, by json name.
func (s *Settings) Check() map[string]string {
	wrong := s.Settings.Check()
	note := func(field string, err error) {
		if err != nil {
			wrong[field] = err.Error()
		}
	}
	demand := func(field string, ok bool, message string) {
		if !ok {
			wrong[field] = message
		}
	}
	addresses, err := parseHosts(s.Hosts)
	note("hosts", err)
	uses := func(scheme string) bool {
		return slices.ContainsFunc(addresses, func(a address) bool { return a.scheme == scheme })
	}
	if uses("ssh") {
		note("ssh_key", sshlogin.CheckKey(s.SSHKey))
		note("ssh_host_keys", sshlogin.CheckHostKeys(s.SSHHostKeys))
	}
	if uses("tcp") {
		_, field, err := s.tlsConfig()
		note(field, err)
	}
	_, err = s.logins()
	note("registry_logins", err)
	var problems jobspec.Problems
	if problems.CheckImage("probe_image", s.ProbeImage); len(problems) > 0 {
		wrong["probe_image"] = problems[0].Message
	}
	for _, device := range s.RDMADevices {
		if !strings.HasPrefix(path.Clean(device), "/dev/") {
			wrong["rdma_devices"] = fmt.Sprintf("must be device files or folders of them, such as /dev/infiniband, not %q", device)
		}
	}
	demand("gang_network", matches(`^([a-zA-Z0-9][\w.-]*)?$`, s.GangNetwork) && s.GangNetwork != "bridge" && s.GangNetwork != "none",
		"must be host, or the name of a Docker network that joins the servers")
	_, err = netip.ParsePrefix(s.Interface)
	demand("interface", err == nil || matches(`^[\w.@-]{0,15}$`, s.Interface), "must be an interface such as ib0, or a network such as 10.1.0.0/16")
	demand("user", matches(`^(\d{1,9}:\d{1,9})?$`, s.User), "must be numbers, such as 1000:1000")
	demand("simulate_gpus", s.SimulateGPUs >= 0 && s.SimulateGPUs <= engine.MaxGPUsPerNode, fmt.Sprintf("must be from 0 to %d", engine.MaxGPUsPerNode))
	demand("server_output_path", s.ServerOutputPath == "" || s.OutputPath != "", "needs output_path, which is the same folder on the hosts")
	return wrong
}

func (s *Settings) probeImage() string {
	return cmp.Or(s.ProbeImage, s.DefaultImage, fallbackProbeImage)
}

// logins returns the credentials by the domain of an image's reference. Its error repeats none of the text.
func (s *Settings) logins() (map[string]registry.AuthConfig, error) {
	parsed, err := container.ParseLogins(s.RegistryLogins)
	if err != nil {
		return nil, err
	}
	logins := map[string]registry.AuthConfig{}
	for domain, login := range parsed {
		logins[domain] = registry.AuthConfig{ServerAddress: login.Address, Username: login.Username, Password: login.Password}
	}
	return logins, nil
}
