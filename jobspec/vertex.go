package jobspec

import "encoding/json"

// Vertex gives a job what Vertex AI's would see. Its roles are VertexRoles, each
// for the worker pool of that position.
type Vertex struct {
	// Job is the CustomJobSpec as a JSON object, for CLUSTER_SPEC and TF_CONFIG.
	Job string `json:"job,omitempty"`
	// OutputBase is what AIP_MODEL_DIR and its like start with: a folder, or a URI that no storage stands for.
	OutputBase string `json:"output_base,omitempty"`
	// Buckets are prefixes that an admin has mapped to storage. Each is mounted, gs://b/p at /gcs/b/p.
	Buckets []string `json:"buckets,omitempty"`
} // @name VertexJob

// VertexRoles are the roles of Vertex AI's worker pools, by position.
var VertexRoles = []string{RoleChief, RoleWorker, RolePS, RoleEvaluator}

func (p *Problems) checkVertex(s Spec) {
	v := s.Vertex
	if v == nil {
		return
	}
	// It goes into two variables, beside the gang's addresses.
	p.checkArgument("vertex.job", v.Job, MaxVertexJobBytes)
	if v.Job != "" && (v.Job[0] != '{' || !json.Valid([]byte(v.Job))) {
		p.Add("vertex.job", "must be a JSON object")
	}
	p.CheckLine("vertex.output_base", v.OutputBase, maxPathLength)
	if p.checkCount("vertex.buckets", len(v.Buckets), maxDatasets) {
		for i, bucket := range v.Buckets {
			p.CheckLine(indexPath("vertex.buckets", i), bucket, maxPathLength)
		}
	}
	for i, role := range s.Roles {
		checkChoice(p, indexPath("roles", i)+".name", role.Name, VertexRoles...)
	}
}
