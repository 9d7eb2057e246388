package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/service/storageplan"
)

func storageCheck(storage models.Storage) string { return "storage " + storage.Name }

// clusterMounts reports whether the cluster mounts a storage for each job, so that a node keeps no mount.
func (r *run) clusterMounts(storage models.Storage) bool {
	return r.pool.Engine == "kubernetes" && (storage.Kind == client.NFS || storage.Kind == client.PVC)
}

func mountLines(storage models.Storage) (command, fstab string) {
	return storageplan.MountLines(client.Storage{Kind: storage.Kind, Source: storage.Source, MountPath: storage.MountPath, ReadOnly: storage.ReadOnly})
}

// mountOf returns the file system that a path lies on: the deepest, and of those the last mounted.
func mountOf(table *wire.MountTable, path string) (found wire.MountPoint, automatic bool) {
	for _, point := range table.Mounted {
		if _, below := models.Below(point.Path, path); below {
			if automatic = automatic || point.Type == "autofs"; len(point.Path) >= len(found.Path) {
				found = point
			}
		}
	}
	return found, automatic
}

func (r *run) judgeStorage(ctx context.Context) error {
	r.speeds = map[int64]int64{}
	for i, storage := range r.storages {
		var writers []*seat
		for _, s := range r.present() {
			if r.judgeMount(s, storage, s.survey.Volumes[i]) {
				writers = append(writers, s)
			}
		}
		if writers = r.judgeSharing(i, writers); len(writers) > 0 {
			if err := r.measure(ctx, i, writers); err != nil {
				return err
			}
		}
	}
	return nil
}

// judgeMount reports whether the node has written its file.
func (r *run) judgeMount(s *seat, storage models.Storage, state wire.VolumeState) bool {
	name, table := storageCheck(storage), r.mounts[s.Name]
	remedy := "Mount it at " + storage.MountPath + "."
	if command, _ := mountLines(storage); command != "" && !r.clusterMounts(storage) {
		remedy = "On the node, run: " + command + "."
	}
	if table != nil && state.Absent == "" && (storage.Kind == client.NFS || storage.Kind == client.BlockDevice) {
		if point, _ := mountOf(table, storage.MountPath); point.Path == "/" {
			state.Absent = "nothing is mounted there, so it is a folder of the node's own disk"
		}
	}
	switch {
	case state.Absent != "":
		r.note(name, s.Name, fail, fmt.Sprintf("It is not at %s: %s.", storage.MountPath, state.Absent), remedy+" If this pool is not meant to have it, have its checks skip "+storage.Name+".")
		return false
	case state.Unwritable != "":
		r.note(name, s.Name, fail, fmt.Sprintf("%s cannot be written: %s.", storage.MountPath, state.Unwritable),
			"Mount and export it for writing, with room, and let the jobs' user write there. Or register it as read-only.")
	case storage.ReadOnly:
		r.note(name, s.Name, pass, "It can be read, and is registered as read-only.", "")
	default:
		r.note(name, s.Name, pass, "It is there, and can be written.", "")
	}
	r.judgeReboot(s, storage, table)
	return state.Unwritable == "" && !storage.ReadOnly
}

func (r *run) judgeReboot(s *seat, storage models.Storage, table *wire.MountTable) {
	name, remedy := storageCheck(storage)+": reboot", "Add it to /etc/fstab."
	if _, line := mountLines(storage); line != "" {
		remedy = "Add to /etc/fstab: " + line
	}
	if r.clusterMounts(storage) {
		r.note(name, s.Name, pass, "The cluster mounts it for each job.", "")
		return
	}
	if table == nil {
		r.note(name, s.Name, notChecked, "The node's own mounts cannot be seen from here.", "Run findmnt --verify on the node.")
		return
	}
	switch point, automatic := mountOf(table, storage.MountPath); {
	case point.Type == "tmpfs":
		r.note(name, s.Name, warn, "It is in the node's memory, and a reboot empties it.", "Mount the real storage there.")
	case point.Path == "/":
		r.note(name, s.Name, pass, "It is a folder of the node's root file system.", "")
	case automatic:
		r.note(name, s.Name, pass, "The automounter mounts it.", "")
	case slices.Contains(table.AtBoot, point.Path):
		r.note(name, s.Name, pass, point.Path+" is mounted at boot.", "")
	case point.Path == "", point.Type == "gpfs", point.Type == "beegfs":
		r.note(name, s.Name, notChecked, "A service of its own may mount it.", "Check that the service starts at boot.")
	default:
		r.note(name, s.Name, warn, fmt.Sprintf("%s is mounted from %s, but neither /etc/fstab nor an enabled unit does so at boot.", point.Path, point.Source), remedy)
	}
}

// judgeSharing returns the writers that have the storage itself, and not a folder of their own in its place.
func (r *run) judgeSharing(index int, writers []*seat) []*seat {
	storage := r.storages[index]
	name := storageCheck(storage) + ": shared"
	var broken []pair
	compared := map[*seat]bool{}
	for _, s := range writers {
		for i, link := range s.links {
			if peer := s.peers[i]; slices.Contains(writers, peer) && index < len(link.Sees) {
				if compared[s], compared[peer] = true, true; !link.Sees[index] {
					broken = append(broken, pair{s, peer})
				}
			}
		}
	}
	if len(compared) == 0 {
		r.note(name, "", notChecked, "It takes two nodes that write to it to tell.", "Check again when two can.")
		return writers
	}
	blamed := culprits(broken)
	// Where the nodes tie, one that has nothing but its own disk or memory there is the odd one out.
	own := func(s *seat) bool {
		point, _ := mountOf(cmp.Or(r.mounts[s.Name], &wire.MountTable{}), storage.MountPath)
		return point.Path == "/" || point.Type == "tmpfs"
	}
	inMemory := func(s *seat) bool {
		point, _ := mountOf(cmp.Or(r.mounts[s.Name], &wire.MountTable{}), storage.MountPath)
		return point.Type == "tmpfs"
	}
	for _, odd := range []func(*seat) bool{inMemory, own} {
		for _, s := range writers {
			if blamed[s] && !odd(s) && !slices.ContainsFunc(broken, func(p pair) bool {
				return p.from == s && (!odd(p.to) || !blamed[p.to]) || p.to == s && (!odd(p.from) || !blamed[p.from])
			}) {
				blamed[s] = false
			}
		}
	}
	for _, s := range writers {
		switch {
		case blamed[s] && storage.Kind == client.BlockDevice:
			r.note(name, s.Name, warn, "A block device is each node's own.", "Use NFS or a parallel file system for what a gang shares.")
		case blamed[s]:
			r.note(name, s.Name, fail, fmt.Sprintf("It does not share the files in %s with %s.", storage.MountPath, othersIn(broken, s)),
				"Mount the same file system there on every node; findmnt shows what each has.")
		case slices.ContainsFunc(s.peers, func(peer *seat) bool { return slices.Contains(writers, peer) && !blamed[peer] }):
			r.note(name, s.Name, pass, "It has read what other nodes wrote.", "")
		default:
			r.note(name, s.Name, notChecked, "No node that has the storage was there to compare with.", "Mend the others, and check again.")
		}
	}
	return slices.DeleteFunc(writers, func(s *seat) bool { return blamed[s] })
}

// measure has all nodes write at once. Their sum is what a gang's checkpoint gets.
func (r *run) measure(ctx context.Context, index int, writers []*seat) error {
	storage := r.storages[index]
	name := storageCheck(storage) + ": speed"
	answers, err := r.askEach(ctx, "writing to "+storage.Name, writers, func(*seat) wire.Step { return wire.Step{Write: &r.volumes[index]} })
	var total wire.Transfer
	count := 0
	for s, answer := range answers {
		if answer.Error != "" {
			r.note(name, s.Name, fail, "A large write failed: "+answer.Error+".", "Check the storage's free space, its quotas and the node's link to it.")
			continue
		}
		count, total = count+1, wire.Transfer{Bytes: total.Bytes + answer.Written.Bytes, Took: max(total.Took, answer.Written.Took)}
	}
	if count > 0 {
		r.note(name, "", pass, fmt.Sprintf("It takes %d MB/s from %s at once.", megabytes(total), prose.Count(count, "node")), "")
		// A few nodes would understate what the storage can do.
		if len(r.check.Nodes) == 0 || storage.MeasuredAt == nil {
			r.speeds[storage.ID] = megabytes(total)
		}
	}
	return err
}
