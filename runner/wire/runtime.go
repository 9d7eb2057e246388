package wire

const (
	// RuntimePath takes, by POST, a RuntimeRequest, and answers with a Runtime.
	RuntimePath = "/runner/runtime"
	// ArchivePath, followed by a runtime's id, gives its archive from the byte in the query's offset.
	ArchivePath = "/runner/archive/"
)

// RuntimeRequest asks for a runtime, whose version the job keeps from then on.
type RuntimeRequest struct {
	// Reference is NAME or NAME/VERSION.
	Reference string `json:"reference"`
	// Shared says that the runner sees the folder in which its server unpacks archives.
	Shared bool `json:"shared,omitempty"`
}

// Runtime is one version of some software. Its ID is 0 if there is none such.
type Runtime struct {
	ID      int64             `json:"id"`
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Env     map[string]string `json:"env,omitempty"`
	// Path is its folder on the nodes, unless it is an archive. Conda says that it must be such an environment.
	Path  string `json:"path,omitempty"`
	Conda bool   `json:"conda,omitempty"`
	// SHA256 is an archive's. If it is Unpacked, that is also its name in the shared folder.
	SHA256   string `json:"sha256,omitempty"`
	Unpacked bool   `json:"unpacked,omitempty"`
	// Problem says why it cannot be had.
	Problem string `json:"problem,omitempty"`
}
