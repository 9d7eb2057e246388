package assets

import (
	"context"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service/storageplan"
)

// PlanStorage sizes storage for checkpoints, and compares with all whose speed has been measured.
func (s *Service) PlanStorage(ctx context.Context, caller rbac.Caller, asked client.StorageQuestion) (client.StoragePlan, error) {
	list, err := s.Storage(ctx, caller)
	if err != nil {
		return client.StoragePlan{}, err
	}
	return storageplan.Make(asked, list.Storage)
}
