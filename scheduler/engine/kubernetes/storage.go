package kubernetes

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

// storageRoot is where the init container, and it alone, sees whole volumes.
const storageRoot = "/storage"

// mount is an engine.Mount with the volume that it is a part of.
//
// A subPath alone follows links anywhere inside its volume, also into another
// workspace's folder. So the init container resolves each mount by Trainyard's
// rules first, and the runner refuses to start if it was given anything else.
type mount struct {
	engine.Mount
	source *core.VolumeSource
}

func claimVolume(name string) *core.VolumeSource {
	return &core.VolumeSource{PersistentVolumeClaim: &core.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

func nfsVolume(server, export string) *core.VolumeSource {
	return &core.VolumeSource{NFS: &core.NFSVolumeSource{Server: server, Path: export}}
}

// hostVolume must exist: made on a node's own disk, it would pass for shared storage.
func hostVolume(folder string) *core.VolumeSource {
	return &core.VolumeSource{HostPath: &core.HostPathVolumeSource{Path: folder, Type: new(core.HostPathDirectory)}}
}

func volumeOf(storage engine.Storage) *core.VolumeSource {
	server, export, _ := strings.Cut(storage.Source, ":/")
	switch storage.Kind {
	case "pvc":
		return claimVolume(storage.Source)
	case "nfs":
		return nfsVolume(strings.Trim(server, "[]"), "/"+export)
	}
	return hostVolume(storage.NodePath)
}

// volumeName is the same for the same source, since a pod that lists one claim twice never starts.
func (m mount) volumeName() string { return "storage-" + digest(m.source.String(), 10) }

func (m mount) subPath() string {
	if joined := path.Join(m.Folder, m.Path); joined != "." {
		return joined
	}
	return ""
}

func (m mount) pin() sandbox.Pin {
	return sandbox.Pin{Volume: sandbox.Volume{
		Label: m.Label, Root: path.Join(storageRoot, m.volumeName()), Folder: m.Folder, Path: m.Path, Target: m.Target,
		NoLinks: m.NoLinks, Create: m.Create,
	}}
}

// mountsOf returns an attempt's mounts with its output folder, and notices about those that its namespace cannot have.
func (p *pool) mountsOf(ctx context.Context, attempt engine.Attempt) (mounts []mount, notices []string, err error) {
	var wanted []mount
	if source := p.settings.outputVolume(); source != nil {
		wanted = append(wanted, mount{engine.Mount{
			Label: "the output folder", Folder: ".", Path: p.site.OutputPath(attempt.Job), Target: container.OutputTarget, NoLinks: true, Create: true,
		}, source})
	}
	for _, m := range attempt.Mounts {
		// The later one covers the earlier, and a pod may not have both.
		wanted = slices.DeleteFunc(wanted, func(earlier mount) bool { return earlier.Target == m.Target })
		wanted = append(wanted, mount{m, volumeOf(m.Storage)})
	}
	namespace := p.namespaceOf(attempt.Job)
	for _, m := range wanted {
		if claim := m.source.PersistentVolumeClaim; claim != nil {
			err := p.api.get(ctx, "persistentvolumeclaims", namespace, claim.ClaimName, &core.PersistentVolumeClaim{})
			why := fmt.Sprintf("the namespace %s has no claim named %s", namespace, claim.ClaimName)
			switch missing := apierrors.IsNotFound(err); {
			case missing && m.Optional:
				notices = append(notices, m.NoticeOfLack(why)...)
				continue
			case missing:
				return nil, nil, engine.Refuse(engine.Refused, "", "%s cannot be mounted: %s; ask the cluster's admin for one", m.Label, why)
			case err != nil:
				return nil, nil, err
			}
		}
		mounts = append(mounts, m)
	}
	return mounts, notices, nil
}

// addStorage gives the job its parts of each volume, and the init container the whole.
func addStorage(spec *core.PodSpec, mounts []mount) {
	stager, job := &spec.InitContainers[0], &spec.Containers[0]
	for _, m := range mounts {
		name := m.volumeName()
		job.VolumeMounts = append(job.VolumeMounts, core.VolumeMount{Name: name, MountPath: m.Target, SubPath: m.subPath(), ReadOnly: m.ReadOnly})
		if !slices.ContainsFunc(spec.Volumes, func(volume core.Volume) bool { return volume.Name == name }) {
			creates := slices.ContainsFunc(mounts, func(other mount) bool { return other.Create && other.volumeName() == name })
			spec.Volumes = append(spec.Volumes, core.Volume{Name: name, VolumeSource: *m.source})
			stager.VolumeMounts = append(stager.VolumeMounts, core.VolumeMount{Name: name, MountPath: path.Join(storageRoot, name), ReadOnly: !creates})
		}
	}
}

// optionalVolumes is by label. A volume that a required mount needs too has no name there, as its failure is final.
func optionalVolumes(mounts []mount) map[string]string {
	volumes := map[string]string{}
	for _, m := range mounts {
		needed := slices.ContainsFunc(mounts, func(other mount) bool { return !other.Optional && other.volumeName() == m.volumeName() })
		if m.Optional && needed {
			volumes[m.Label] = ""
		} else if m.Optional {
			volumes[m.Label] = m.volumeName()
		}
	}
	return volumes
}
