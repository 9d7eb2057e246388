package models

import (
	"time"

	"github.com/trainyard/trainyard/client"
)

// Glance is what a view of a job shows beyond the job's own row.
type Glance struct {
	Owner string
	// Latest is nil before the first attempt. It and its instances have only the fields of a glanceRow.
	Latest *Attempt
}

type glanceRow struct {
	JobID    int64
	Username string

	Number  int
	Outcome Outcome
	Alert   *client.Alert `gorm:"serializer:json"`
	Pending string
	EndedAt *time.Time

	Name, Node string
	Rank       int
	State      client.InstanceState
	Devices    []int `gorm:"serializer:json"`
	Exit       *Exit `gorm:"serializer:json"`
}

// Glances returns those of at most a page of jobs, by id. It is one statement, since most requests need it.
func (q Queries) Glances(jobIDs []int64) (map[int64]Glance, error) {
	if len(jobIDs) == 0 {
		return nil, nil
	}
	rows, err := all[glanceRow](q.orm.Raw(`SELECT j.id AS job_id, username, a.number, a.outcome, a.alert, a.pending, a.ended_at,
		i.name, i.node, i.rank, i.state, i.devices, i.exit FROM jobs j JOIN users ON users.id = j.owner_id
		LEFT JOIN attempts a ON a.job_id = j.id AND a.number = j.attempt LEFT JOIN instances i ON i.attempt_id = a.id
		WHERE j.id IN ? ORDER BY i.id`, jobIDs))
	glances := make(map[int64]Glance, len(jobIDs))
	for _, row := range rows {
		glance := Glance{Owner: row.Username, Latest: glances[row.JobID].Latest}
		if row.Number > 0 {
			if glance.Latest == nil {
				glance.Latest = &Attempt{Number: row.Number, Outcome: row.Outcome, Alert: row.Alert, Pending: row.Pending, EndedAt: row.EndedAt}
			}
			glance.Latest.Instances = append(glance.Latest.Instances, Instance{Name: row.Name, Node: row.Node, Rank: row.Rank, State: row.State, Devices: row.Devices, Exit: row.Exit})
		}
		glances[row.JobID] = glance
	}
	return glances, err
}
