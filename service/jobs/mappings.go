package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

const (
	// maxMappings bounds what each reading of a job file looks through.
	maxMappings = 1000
	// maxMappingBytes is that of an object's name in a bucket. As many characters would not fit Postgres's index.
	maxMappingBytes = 1024
)

// Mappings returns what the names in job files stand for, to account admins.
func (s *Service) Mappings(ctx context.Context, caller rbac.Caller) (client.MappingList, error) {
	list := client.MappingList{Mappings: []client.Mapping{}}
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	rows, err := s.db.Read(ctx).Mappings()
	for _, row := range rows {
		list.Mappings = append(list.Mappings, client.Mapping(row))
	}
	return list, err
}

// SetMapping adds a mapping, or replaces the one of that kind and name. It holds for files that are read from now on.
func (s *Service) SetMapping(ctx context.Context, caller rbac.Caller, mapping client.Mapping) (client.Mapping, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Mapping{}, err
	}
	mapping.Name, mapping.Target = mappedName(mapping.Kind, mapping.Name), strings.TrimSpace(mapping.Target)
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		if err := checkMapping(tx.Queries, &mapping); err != nil {
			return err
		}
		if err := tx.SetMapping(models.Mapping(mapping)); err != nil {
			return err
		}
		return service.Audit(tx, caller, "mapping.set", string(mapping.Kind)+"/"+mapping.Name, mapping.Target)
	})
	return mapping, err
}

// DeleteMapping removes a mapping.
func (s *Service) DeleteMapping(ctx context.Context, caller rbac.Caller, kind client.MappingKind, name string) error {
	if err := service.RequireAdmin(caller); err != nil {
		return err
	}
	name = mappedName(kind, name)
	return s.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.DeleteMapping(kind, name); err != nil {
			return service.NotFoundAs("mapping", err)
		}
		return service.Audit(tx, caller, "mapping.delete", string(kind)+"/"+name, "")
	})
}

// mappedName returns the one spelling under which a name is kept.
func mappedName(kind client.MappingKind, name string) string {
	switch name = strings.TrimSpace(name); kind {
	case client.AcceleratorMapping:
		return strings.ToLower(name)
	case client.BucketMapping:
		return strings.TrimRight(name, "/")
	}
	return name
}

func checkMapping(q models.Queries, mapping *client.Mapping) error {
	var problems jobspec.Problems
	for _, field := range [][2]string{{"name", mapping.Name}, {"target", mapping.Target}} {
		if len(field[1]) > maxMappingBytes {
			problems.Add(field[0], "has %d bytes, and the limit is %d", len(field[1]), maxMappingBytes)
		} else if problems.CheckLine(field[0], field[1], maxMappingBytes); field[1] == "" {
			problems.Add(field[0], "is required")
		}
	}
	others, err := q.Mappings()
	if err != nil || len(problems) > 0 {
		return errors.Join(err, problems.Err())
	}
	others = slices.DeleteFunc(others, func(other models.Mapping) bool { return other.Kind == mapping.Kind && other.Name == mapping.Name })
	if len(others) >= maxMappings {
		return service.Conflict("too_many_mappings", "there are %d mappings already, which is the limit; remove one", maxMappings)
	}
	switch mapping.Kind {
	case client.QueueMapping:
		if _, err = q.PoolNamed(mapping.Target); errors.Is(err, models.ErrNotFound) {
			err = nil
			problems.Add("target", "must be a pool's name")
		}
	case client.AcceleratorMapping:
		if mapping.Target = strings.Join(jobspec.SplitList(mapping.Target), ","); mapping.Target == "" {
			problems.Add("target", "must list GPU types, such as A100,H100, or be any")
		}
	case client.BucketMapping:
		err = checkBucket(q, mapping, others, &problems)
	default:
		problems.Add("kind", "must be one of queue, bucket, accelerator")
	}
	return errors.Join(err, problems.Err())
}

func checkBucket(q models.Queries, mapping *client.Mapping, others []models.Mapping, problems *jobspec.Problems) error {
	below, isURI := strings.CutPrefix(mapping.Name, "gs://")
	if clean, ok := problems.CheckPath("name", below); ok && (!isURI || clean != below || below == "." || below[0] == '/') {
		problems.Add("name", "must be a bucket, or a folder in one, such as gs://team-data/images")
	}
	for _, other := range others {
		if other.Kind == client.BucketMapping && jobspec.Overlap(other.Name, mapping.Name) {
			problems.Add("name", "overlaps %s, which is mapped already; remove that first", other.Name)
		}
	}
	mapping.Target, _ = problems.CheckPath("target", mapping.Target)
	name, _, _ := strings.Cut(mapping.Target, "/")
	registered, err := q.Storages()
	if !slices.ContainsFunc(registered, func(storage models.Storage) bool { return storage.Name == name }) {
		problems.Add("target", "must be a registered storage's name, which a folder in it may follow, as in shared/images")
	}
	return err
}
