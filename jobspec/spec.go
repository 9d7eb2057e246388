// Package jobspec defines what a job is. Every job file becomes one Spec at
// the door, and nothing behind the door knows which format it came from.
package jobspec

// Spec describes a job. Only Name and one of Command, Args and Image are required.
type Spec struct {
	Name string   `json:"name" example:"resnet"`
	Tags []string `json:"tags,omitempty"`
	// Command is shell text, run by bash where there is one.
	Command string `json:"command,omitempty" example:"torchrun train.py"`
	// Args is a program and its arguments, run without a shell.
	Args  []string `json:"args,omitempty"`
	Image string   `json:"image,omitempty"`
	// Code is the id of an upload, which becomes each instance's working folder.
	Code string `json:"code,omitempty"`
	// CodeSource names a Git repository of the workspace's, to check out in its place.
	CodeSource string `json:"code_source,omitempty"`
	// CodeRef is a branch, tag or commit; by default, the code source's.
	CodeRef  string    `json:"code_ref,omitempty"`
	Datasets []Dataset `json:"datasets,omitempty"`
	// Secrets become variables. Each is NAME, or VARIABLE=NAME.
	Secrets []string `json:"secrets,omitempty"`
	// Pip lists packages, and Requirements names a file of them, to install before the command.
	Pip          []string `json:"pip,omitempty"`
	Requirements string   `json:"requirements,omitempty" example:"requirements.txt"`
	// Runtimes are loaded before the command. Each is NAME, for its default when the job first starts, or NAME/VERSION.
	Runtimes []string `json:"runtimes,omitempty"`
	// PythonEnv is the folder of a conda or virtual environment on the nodes.
	PythonEnv string    `json:"python_env,omitempty"`
	Framework Framework `json:"framework,omitempty"`
	Pool      string    `json:"pool,omitempty"`
	// Priority runs from 1 to 9; 9 goes first.
	Priority int `json:"priority,omitempty" minimum:"1"`
	// Preemptible lets the job use lent and reserved GPUs.
	Preemptible bool              `json:"preemptible,omitempty"`
	Visibility  Visibility        `json:"visibility,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Roles       []Role            `json:"roles,omitempty"`
	// NodeLabels must all be on a node, with these values.
	NodeLabels   map[string]string `json:"node_labels,omitempty"`
	ExcludeNodes []string          `json:"exclude_nodes,omitempty"`
	Success      Success           `json:"success,omitempty"`
	// DependsOn holds the job back until all of these are met.
	DependsOn []Dependency `json:"depends_on,omitempty"`
	// Array makes one job for each index, and after % caps how many run at once.
	Array string `json:"array,omitempty" example:"0-9,15,20-30:2%4"`
	// MaxDuration limits the running time of each attempt.
	MaxDuration Duration `json:"max_duration,omitempty" swaggertype:"string" example:"2h"`
	// Restarts is the number of retries after a failure that RestartOn covers.
	Restarts  int       `json:"restarts,omitempty"`
	RestartOn RestartOn `json:"restart_on,omitempty"`
	// StopGrace is the time between SIGTERM and SIGKILL; 10s by default.
	StopGrace Duration `json:"stop_grace,omitempty" swaggertype:"string" example:"1m"`
	// HangTimeout ends an attempt that is silent for this long.
	HangTimeout Duration `json:"hang_timeout,omitempty" swaggertype:"string" example:"10m"`
	// CheckNodes has each node looked at before each attempt. A failure moves the job, and uses no restart.
	CheckNodes bool `json:"check_nodes,omitempty"`
	// Batch and Vertex are what a job keeps of an LSF or Slurm script, or of a Vertex AI file.
	Batch  *Batch  `json:"batch,omitempty"`
	Vertex *Vertex `json:"vertex,omitempty"`
}

// Role is a group of identical instances. Its resources are per instance.
type Role struct {
	Name     string  `json:"name,omitempty" example:"worker"`
	Replicas int     `json:"replicas,omitempty" minimum:"1"`
	GPUs     Decimal `json:"gpus,omitempty" swaggertype:"number"`
	// GPUTypes are those that will do, each as words of a GPU's name, such as A100.
	GPUTypes []string `json:"gpu_types,omitempty"`
	// CPUs and Memory default to the node's share per GPU.
	CPUs   Decimal `json:"cpus,omitempty" swaggertype:"number"`
	Memory Size    `json:"memory,omitempty" swaggertype:"string" example:"64Gi"`
	// SharedMemory is the size of /dev/shm.
	SharedMemory Size              `json:"shared_memory,omitempty" swaggertype:"string" example:"8Gi"`
	Command      string            `json:"command,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Image        string            `json:"image,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	// ImageArgs go to the image's entrypoint, in place of its own arguments.
	ImageArgs []string `json:"image_args,omitempty"`
	// Tasks is how many ranks MPI, srun or blaunch start on an instance; by default one for each GPU, or one.
	Tasks int `json:"tasks,omitempty" minimum:"1"`
}

// Role names that carry a meaning. Any other name counts as a worker.
const (
	RoleMaster    = "master"
	RoleChief     = "chief"
	RoleWorker    = "worker"
	RolePS        = "ps"
	RoleEvaluator = "evaluator"
)

// Framework decides which variables tell an instance about its peers.
type Framework string

// The frameworks.
const (
	PyTorch    Framework = "pytorch"
	TensorFlow Framework = "tensorflow"
	MPI        Framework = "mpi"
	XGBoost    Framework = "xgboost"
	JAX        Framework = "jax"
	Custom     Framework = "custom"
)

// Frameworks lists every framework, the default first.
var Frameworks = []Framework{PyTorch, TensorFlow, MPI, XGBoost, JAX, Custom}

// Visibility says who in a workspace may read a job.
type Visibility string

// The visibilities.
const (
	Private Visibility = "private"
	Shared  Visibility = "workspace"
)

// Success says which instances must exit with 0 for the job to succeed.
type Success string // @name SuccessRule

// The success policies.
const (
	SuccessAll     Success = "all"     // every instance but parameter servers
	SuccessPrimary Success = "primary" // rank 0
)

// RestartOn says which failures use the job's restarts.
type RestartOn string

// The restart policies.
const (
	RestartOnTransient RestartOn = "transient" // failures that a retry can mend
	RestartOnAny       RestartOn = "any"
)
