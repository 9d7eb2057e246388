package client

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
)

// MachineMark returns a value that two programs share only if they run on the
// same machine, and so see the same folders. It reveals nothing about the machine.
func MachineMark() string {
	// Containers share their host's boot id and cloned machines their name, so
	// it takes both. Either may be missing.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	sum := sha256.Sum256(append([]byte("trainyard machine\x00"+host+"\x00"), boot...))
	return hex.EncodeToString(sum[:16])
}
