package engine

import "github.com/trainyard/trainyard/runner/sandbox"

// CacheTarget is where a job sees its workspace's cache folder.
const CacheTarget = sandbox.CacheTarget

// Storage is a file system that an admin has registered.
type Storage struct {
	Name string
	// Kind is nfs, block, host or pvc, and Source the export, device or claim.
	Kind, Source string
	// NodePath is where the nodes have it mounted.
	NodePath string
}

// Mount shows a part of a storage to every instance of an attempt.
//
// Jobs write to storage, so any part of a path may be a link, or become one at
// any moment. An engine must resolve Folder without leaving the storage, and
// Path without leaving Folder, and mount the very thing that it resolved.
type Mount struct {
	// Label names it in a message, as in "the dataset imagenet".
	Label   string
	Storage Storage
	// Folder is the workspace's part of the storage, and Path lies in it. Both
	// are clean and relative, and either may be ".".
	Folder, Path string
	// Target is the absolute path at which the job sees it. A mount may lie
	// inside one that comes before it.
	Target   string
	ReadOnly bool
	// NoLinks refuses a link anywhere in Path, which could lead to another member's dataset.
	NoLinks bool
	// Create makes the folder if it is missing.
	Create bool
	// Optional lets the job run without it, on a node that cannot provide it.
	Optional bool
	// Quiet spares the job the note that it runs without it.
	Quiet bool
}

// NoticeOfLack returns what a job is told when it runs without the mount, which may be nothing.
func (m Mount) NoticeOfLack(why string) []string {
	if m.Quiet {
		return nil
	}
	return []string{"The job runs without " + m.Label + ": " + why}
}

// Volume is the mount as a runner takes it.
func (m Mount) Volume() sandbox.Volume {
	return sandbox.Volume{
		Label: m.Label, Root: m.Storage.NodePath, Folder: m.Folder, Path: m.Path, Target: m.Target,
		ReadOnly: m.ReadOnly, NoLinks: m.NoLinks, Create: m.Create, Optional: m.Optional, Quiet: m.Quiet,
	}
}
