package scheduler

import (
	"encoding/json"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
)

// waitingTunnels returns those that the runner has yet to answer. Most attempts never have one, and cost no query.
func (l *Link) waitingTunnels(q models.Queries, attempt *models.Attempt) ([]wire.Tunnel, error) {
	if !attempt.HasTunnels {
		return nil, nil
	}
	rows, err := q.WaitingTunnels(l.id.instance)
	tunnels := make([]wire.Tunnel, len(rows))
	for i, row := range rows {
		if err := json.Unmarshal([]byte(row.Request), &tunnels[i]); err != nil {
			return nil, err
		}
	}
	return tunnels, err
}
