package access

import (
	"context"
	"log/slog"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

// Reencrypt moves every stored secret from a previous key to the current one.
// One that no key opens is left as it is, since its key may yet be found.
func (s *Service) Reencrypt(ctx context.Context) error {
	if len(s.keys.Previous()) == 0 {
		return nil
	}
	assets, err := s.db.Read(ctx).AssetsNotSealedWith(s.keys.ID())
	if err != nil {
		return err
	}
	for _, asset := range assets {
		if _, err := asset.Open(s.keys); err != nil {
			slog.WarnContext(ctx, "no key opens a stored secret", "name", asset.Name, "error", err)
			continue
		}
		if err := s.db.Write(ctx, func(tx *models.Tx) error { return tx.Reseal(s.keys, asset) }); err != nil {
			return err
		}
	}
	return s.db.Write(ctx, func(tx *models.Tx) error {
		unopened, err := tx.ResealChannels(s.keys, s.keys.ID())
		if len(unopened) > 0 {
			slog.WarnContext(ctx, "no key opens some notification channels", "names", unopened)
		}
		if err != nil {
			return err
		}
		if unopened, err = tx.ResealPools(s.keys, s.keys.ID()); len(unopened) > 0 {
			slog.WarnContext(ctx, "no key opens some pools' credentials", "names", unopened)
		}
		return err
	})
}

// AuditKeys records a change of the secret keys, made on the server's machine.
func (s *Service) AuditKeys(ctx context.Context, action string) error {
	return s.db.Write(ctx, func(tx *models.Tx) error { return service.Audit(tx, operator, action, "key/"+s.keys.ID(), "") })
}
