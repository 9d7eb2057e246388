package probe

import (
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
)

// The rules that keep containers from a cloud's metadata service. They are in
// the mangle table, which Docker never writes and which comes before its rules.

const chain = "TRAINYARD-METADATA"

// Within reports whether an address is in one of the networks.
func Within(address netip.Addr, networks []string) bool {
	return slices.ContainsFunc(networks, func(network string) bool {
		prefix, err := netip.ParsePrefix(network)
		return err == nil && prefix.Contains(address.Unmap().WithZone(""))
	})
}

// Family is IPv4 or IPv6, named by its program.
type Family string

// The families.
const (
	IPv4 Family = "iptables"
	IPv6 Family = "ip6tables"
)

// rules returns the chain's lines, as iptables-save prints them.
func (f Family) rules(networks []string) []string {
	// A cloud's name server has such an address too.
	rules := []string{"-A " + chain + " -p udp -m udp --dport 53 -j RETURN", "-A " + chain + " -p tcp -m tcp --dport 53 -j RETURN"}
	if f == IPv6 {
		rules = append(rules, "-A "+chain+" -p ipv6-icmp -j RETURN") // by which neighbours are found
	}
	for _, network := range networks {
		if strings.Contains(network, ":") == (f == IPv6) {
			rules = append(rules, fmt.Sprintf("-A %s -d %s -j DROP", chain, network))
		}
	}
	return rules
}

func userJump(uid string) string { return "OUTPUT -m owner --uid-owner " + uid + " -j " + chain }

// BlockScript returns a shell script that installs the rules, and can be run again. With
// a uid they also hold for that user on the host's own network.
func BlockScript(networks []string, uid string) string {
	script := "#!/bin/sh\n# Keeps containers from cloud metadata services. Written by trainyard pool block-metadata.\nset -e\nPATH=$PATH:/usr/sbin:/sbin\n"
	jumps := []string{"FORWARD -j " + chain}
	if uid != "" {
		jumps = append(jumps, userJump(uid))
	}
	for _, f := range []Family{IPv4, IPv6} {
		if f == IPv6 {
			script += "[ -e /proc/net/if_inet6 ] || exit 0\n"
		}
		script += fmt.Sprintf("%s-restore -w --noflush <<END\n*mangle\n:%s - [0:0]\n%s\nCOMMIT\nEND\n", f, chain, strings.Join(f.rules(networks), "\n"))
		for _, jump := range jumps {
			script += fmt.Sprintf("%[1]s -w -t mangle -C %[2]s 2>/dev/null || %[1]s -w -t mangle -I %[2]s\n", f, jump)
		}
	}
	return script
}

// Where the script is kept, and the unit that runs it at each boot.
const (
	BlockScriptPath = "/etc/trainyard-block-metadata.sh"
	BlockUnitPath   = "/etc/systemd/system/trainyard-block-metadata.service"
	BlockUnitLink   = "/etc/systemd/system/multi-user.target.wants/trainyard-block-metadata.service"
	// BlockUnit runs after the firewalls, which empty the tables, and again when one is restarted.
	BlockUnit = `[Unit]
Description=Keep containers from cloud metadata services
After=firewalld.service nftables.service iptables.service netfilter-persistent.service ufw.service
PartOf=firewalld.service nftables.service iptables.service netfilter-persistent.service
Before=docker.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh ` + BlockScriptPath + `

[Install]
WantedBy=multi-user.target
`
)

// Save returns the family's mangle table. A runner with an instance may not call it, since it reaps every child.
func (f Family) Save() (string, error) {
	for _, folder := range []string{"/usr/sbin/", "/sbin/", "/usr/local/sbin/", "/usr/bin/"} {
		if program, err := exec.LookPath(folder + string(f) + "-save"); err == nil {
			cmd := exec.Command(program, "-t", "mangle")
			cmd.Stdin = strings.NewReader("") // /dev/null may be out of reach
			output, err := cmd.CombinedOutput()
			if err != nil {
				return "", fmt.Errorf("%s-save: %w: %s", f, err, strings.TrimSpace(string(output)))
			}
			return string(output), nil
		}
	}
	return "", fmt.Errorf("the host has no %s-save", f)
}

// Flaw says why a saved table does not keep forwarded traffic from the networks, or returns "".
func (f Family) Flaw(saved string, networks []string) string {
	var own []string
	for line := range strings.Lines(saved) {
		if strings.HasPrefix(line, "-A "+chain+" ") {
			// Without /etc/protocols, a protocol is shown by its number.
			own = append(own, strings.Replace(strings.TrimSpace(line), " -p 58 ", " -p ipv6-icmp ", 1))
		}
	}
	switch {
	case len(own) == 0:
		return fmt.Sprintf("%s has no rule against metadata addresses", f)
	case !slices.Equal(own, f.rules(networks)):
		return fmt.Sprintf("the chain %s of %s is not as Trainyard writes it", chain, f)
	case !reaches(saved, "FORWARD -j "+chain):
		return fmt.Sprintf("the mangle table of %s does not lead all forwarded packets to %s", f, chain)
	}
	return ""
}

// HoldsUser reports whether a saved table also sends a user's own packets through the rules.
func HoldsUser(saved, uid string) bool { return reaches(saved, userJump(uid)) }

// reaches reports whether a table has a rule, with none before it that lets packets past.
func reaches(saved, rule string) bool {
	from, _, _ := strings.Cut(rule, " ")
	for line := range strings.Lines(saved) {
		if line = strings.TrimSpace(line); line == "-A "+rule {
			return true
		} else if strings.HasPrefix(line, "-A "+from+" ") && (strings.HasSuffix(line, "-j ACCEPT") || strings.HasSuffix(line, "-j RETURN")) {
			return false
		}
	}
	return false
}
