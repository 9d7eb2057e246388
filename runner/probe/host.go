package probe

import (
	"os"
	"syscall"

	"github.com/trainyard/trainyard/runner/wire"
)

// Host is what a helper reads of the machine below its container.
type Host struct {
	Mounts *wire.MountTable `json:"mounts"`
	// Tables has the mangle table of each family that the host uses, and TableError why not.
	Tables     map[Family]string `json:"tables"`
	TableError string            `json:"table_error,omitempty"`
	// RulesAtBoot says that the unit which installs the rules is enabled.
	RulesAtBoot bool `json:"rules_at_boot,omitempty"`
}

// ReadHost makes root the process's own, so as to run the host's iptables, which alone knows its backend.
func ReadHost(root string) (host *Host, err error) {
	host = &Host{Tables: map[Family]string{}}
	if host.Mounts, err = ReadMounts(root); err != nil {
		return nil, err
	}
	families := []Family{IPv4}
	if _, err := os.Stat("/proc/net/if_inet6"); err == nil {
		families = append(families, IPv6)
	}
	if err := syscall.Chroot(root); err != nil {
		return nil, err
	}
	_, noUnit := os.Stat(BlockUnitLink)
	_, noScript := os.Stat(BlockScriptPath)
	host.RulesAtBoot = noUnit == nil && noScript == nil
	for _, family := range families {
		if host.Tables[family], err = family.Save(); err != nil {
			host.TableError = err.Error()
		}
	}
	return host, nil
}
