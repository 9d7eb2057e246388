package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// Listeners returns the addresses at which a TCP port is listened on, by these
// processes and by others.
func Listeners(port int, processes []Process) (own, foreign []netip.Addr, err error) {
	const listening = "0A"
	held := map[string]bool{}
	for _, p := range processes {
		descriptors, _ := os.ReadDir(pathOf(p.PID, "fd")) // it may have exited
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(pathOf(p.PID, "fd/"+descriptor.Name()))
			held[target] = true
		}
	}
	suffix := fmt.Sprintf(":%04X", port)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		data, err := os.ReadFile(table)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		for line := range strings.Lines(string(data)) {
			fields := strings.Fields(line)
			if len(fields) < 10 || fields[3] != listening || !strings.HasSuffix(fields[1], suffix) {
				continue
			}
			if address := kernelAddress(strings.TrimSuffix(fields[1], suffix)); held["socket:["+fields[9]+"]"] {
				own = append(own, address)
			} else {
				foreign = append(foreign, address)
			}
		}
	}
	return own, foreign, nil
}

// kernelAddress reads an address that is printed as words in the machine's byte order.
func kernelAddress(digits string) netip.Addr {
	var bytes []byte
	for ; len(digits) >= 8; digits = digits[8:] {
		word, _ := strconv.ParseUint(digits[:8], 16, 32)
		bytes = binary.NativeEndian.AppendUint32(bytes, uint32(word))
	}
	address, _ := netip.AddrFromSlice(bytes)
	return address.Unmap()
}
