package probe

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/runner/mountinfo"
	"github.com/trainyard/trainyard/runner/wire"
)

// ReadMounts returns the mount table of a machine whose files are at root, with all that is mounted below.
func ReadMounts(root string) (*wire.MountTable, error) {
	info, err := os.ReadFile(mountinfo.Path)
	if err != nil {
		return nil, err
	}
	fstab, _ := os.ReadFile(filepath.Join(root, "etc/fstab")) // a machine may have none
	table := ParseMounts(string(info), string(fstab), root)
	// Patterns that are valid cannot fail.
	mounts, _ := filepath.Glob(filepath.Join(root, "etc/systemd/system/*.target.*/*.mount"))
	automounts, _ := filepath.Glob(filepath.Join(root, "etc/systemd/system/*.target.*/*.automount"))
	for _, unit := range append(mounts, automounts...) {
		name := strings.TrimSuffix(filepath.Base(unit), filepath.Ext(unit))
		table.AtBoot = append(table.AtBoot, "/"+strings.NewReplacer("-", "/", `\x2d`, "-", `\x20`, " ").Replace(name))
	}
	return table, nil
}

// ParseMounts reads the texts of mountinfo and fstab. It keeps the mounts below root, and names them from there.
func ParseMounts(info, fstab, root string) *wire.MountTable {
	table := &wire.MountTable{}
	for _, mount := range mountinfo.Parse(info) {
		if point, below := strings.CutPrefix(mount.Point+"/", strings.TrimSuffix(root, "/")+"/"); below {
			table.Mounted = append(table.Mounted, wire.MountPoint{Path: path.Clean("/" + point), Type: mount.Type, Source: mount.Source})
		}
	}
	for line := range strings.Lines(strings.TrimPrefix(fstab, "\ufeff")) {
		fields := append(strings.Fields(line), "", "", "", "")
		options := strings.Split(fields[3], ",")
		manual := slices.Contains(options, "noauto") && !slices.Contains(options, "x-systemd.automount")
		if !strings.HasPrefix(fields[0], "#") && path.IsAbs(fields[1]) && !manual {
			table.AtBoot = append(table.AtBoot, path.Clean(mountinfo.Unescape(fields[1])))
		}
	}
	return table
}
