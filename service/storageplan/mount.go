package storageplan

import (
	"fmt"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/quote"
)

// MountLines returns the command that mounts a storage on a node, and the line of
// /etc/fstab that does so at each boot. A host path and a claim need neither.
func MountLines(storage client.Storage) (command, fstab string) {
	options := "rw"
	if storage.ReadOnly {
		options = "ro"
	}
	// With nofail, a node still boots while its storage is away.
	kind, atBoot, pass := "auto", ",nofail", 2
	switch storage.Kind {
	case client.NFS:
		// A soft mount would turn a server's hiccup into a damaged checkpoint.
		kind, options, atBoot, pass = "nfs", options+",hard,timeo=600", ",_netdev,nofail", 0
	case client.BlockDevice:
	default:
		return "", ""
	}
	command = fmt.Sprintf("mkdir -p %[1]s && mount -t %s -o %s %s %[1]s", quote.IfNeeded(storage.MountPath), kind, options, quote.IfNeeded(storage.Source))
	field := strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`).Replace
	return command, fmt.Sprintf("%s %s %s %s%s 0 %d", field(storage.Source), field(storage.MountPath), kind, options, atBoot, pass)
}
