package assets_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/assets"
)

func TestRightsOverEachKind(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx := t.Context()
		// Creating, and then reading, using and managing another's shared and private asset.
		table := map[string]string{"admin": "c rum rum", "operator": "c ru ", "developer": "c ru ", "labeler": "c ru ", "visitor": " r "}
		scopes := []assets.Scope{datasets, images, code, secrets}
		for _, scope := range scopes {
			w.add(w.alice, scope, "open", jobspec.Shared)
			w.add(w.alice, scope, "closed", jobspec.Private)
		}
		for role, want := range table {
			caller := w.member("a-"+role, role)
			grant := must(service.Enter(w.db.Read(ctx), caller, workspace))
			for _, scope := range scopes {
				mark := func(letter string, err error) string {
					if err != nil {
						w.expect(err, "40")
						return ""
					}
					return letter
				}
				got := mark("c", errOf(w.Create(ctx, caller, scope, valid(scope, "of_"+role, jobspec.Private))))
				for _, name := range []string{"open", "closed"} {
					id := fmt.Sprint(must(w.Get(ctx, w.alice, scope, name)).ID)
					got += " " + mark("r", errOf(w.Get(ctx, caller, scope, id))) +
						mark("u", service.NotFoundAs("asset", errOf(service.UsableAsset(w.db.Read(ctx), grant, scope.Kind, id)))) +
						mark("m", errOf(w.Change(ctx, caller, scope, id, client.AssetFields{Description: new("new")}, false)))
				}
				if blind := role == "labeler" && scope != datasets; blind && got != "  " || !blind && got != want {
					t.Errorf("%s, %s: got %q", role, scope.Kind, got)
				}
			}
		}
	})
}

func TestPrivateNamesRevealNothingAndWin(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx := t.Context()
		own := w.add(w.alice, secrets, "HF_TOKEN", jobspec.Private)
		w.expect(errOf(w.Get(ctx, w.bob, secrets, "HF_TOKEN")), "404")
		w.expect(errOf(w.Get(ctx, w.admin, secrets, "HF_TOKEN")), "404")
		shared := w.add(w.bob, secrets, "HF_TOKEN", jobspec.Shared)
		if must(w.Get(ctx, w.alice, secrets, "HF_TOKEN")).ID != own.ID || must(w.Get(ctx, w.admin, secrets, "HF_TOKEN")).ID != shared.ID {
			t.Error("a name means the wrong secret")
		}
		if list := must(w.List(ctx, w.alice, secrets)).Assets; len(list) != 2 || list[0].Reference != "HF_TOKEN" || list[1].Reference != fmt.Sprint(shared.ID) {
			t.Errorf("alice sees %+v", list)
		}
		if list := must(w.List(ctx, w.bob, secrets)).Assets; len(list) != 1 {
			t.Errorf("bob sees %+v", list)
		}
		w.add(w.bob, secrets, "HF_TOKEN", jobspec.Private)
		w.expect(errOf(w.Create(ctx, w.bob, secrets, valid(secrets, "HF_TOKEN", jobspec.Private))), "409", "private")
		w.expect(errOf(w.Change(ctx, w.alice, secrets, "HF_TOKEN", client.AssetFields{Visibility: new(jobspec.Shared)}, false)), "409", "shared")
		w.expect(errOf(w.Get(ctx, w.bob, secrets, "\x00\xff")), "404")
		w.expect(errOf(w.Create(ctx, w.bob, secrets, client.AssetFields{Name: "1\x00", Description: new("\xff"), Image: new("a")})),
			"422", "name must", "description must", "image is only for images", "value is required")
	})
}

func TestASecretIsSealedToItsRowAndSurvivesRotation(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx, old, next := t.Context(), auth.NewSecret(), auth.NewSecret()
		w.Service = assets.New(w.db, must(auth.NewKeyring(old)))
		secret, other := w.add(w.alice, secrets, "A", jobspec.Private), w.row(w.add(w.bob, secrets, "A", jobspec.Private))
		must(w.Change(ctx, w.alice, secrets, "A", client.AssetFields{Description: new("kept")}, false))
		if all := fmt.Sprint(secret, w.row(secret), must(w.db.Read(ctx).AuditEntries(100))); strings.Contains(all, "hunter2") || !strings.Contains(all, "secrets.change") {
			t.Errorf("got %s", all)
		}
		both, newest := must(auth.NewKeyring(next, old)), must(auth.NewKeyring(next))
		other.Sealed = w.row(secret).Sealed
		w.expect(errOf(other.Open(both)), "belongs to something else")
		w.expect(errOf(w.row(secret).Open(newest)), "this server lacks")
		for _, stale := range must(w.db.Read(ctx).AssetsNotSealedWith(both.ID())) {
			w.write(func(tx *models.Tx) error { return tx.Reseal(both, stale) })
		}
		if got := must(w.row(secret).Open(newest)); got != "hunter2 private" {
			t.Errorf("got %q", got)
		}
	})
}

func TestACredentialStaysWithItsServer(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		source := w.add(w.alice, code, "repo", jobspec.Shared)
		change := func(fields client.AssetFields) error {
			return errOf(w.Change(t.Context(), w.admin, code, "repo", fields, false))
		}
		holds := func(want string) {
			t.Helper()
			if got := must(w.row(source).Open(w.keys)); got != want {
				t.Errorf("holds %q, want %q", got, want)
			}
		}
		w.expect(change(client.AssetFields{Token: new("hunter2\n")}), "ok")
		w.expect(change(client.AssetFields{URL: new("https://example.com/b.git")}), "ok")
		w.expect(change(client.AssetFields{URL: new("https://example.org/b.git")}), "422", "token must be given again")
		w.expect(change(client.AssetFields{URL: new("http://example.com/b.git")}), "422", "token must be given again")
		w.expect(change(client.AssetFields{URL: new("file:///srv/repo"), Ref: new("-x")}), "422", "url must", "ref must")
		holds("hunter2")

		private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		key := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))))
		hosts := "# a comment\nexample.com " + string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(private.Public()))))
		w.expect(change(client.AssetFields{URL: new("git@example.com:a.git")}), "deploy_key is required", "known_hosts must")
		w.expect(change(client.AssetFields{URL: new("ssh://git@example.com:2222/a"), DeployKey: &hosts, KnownHosts: &hosts}), "private SSH key", "[example.com]:2222")
		pasted := strings.TrimSpace(strings.ReplaceAll(key, "\n", "\r\n"))
		w.expect(change(client.AssetFields{URL: new("git@example.com:a.git"), DeployKey: &pasted, KnownHosts: &hosts}), "ok")
		holds(key)
		w.expect(change(client.AssetFields{URL: new("https://example.com/a.git")}), "ok")
		holds("")
	})
}

func TestTakingAnAssetFromJobsTakesForce(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx, hide := t.Context(), client.AssetFields{Visibility: new(jobspec.Private)}
		row := w.row(w.add(w.alice, secrets, "A", jobspec.Shared))
		own, others := must(w.queue(w.alice, row)), must(w.queue(w.bob, row))
		has := func(job *models.Job) bool {
			return !errors.Is(errOf(w.db.Read(ctx).AssetOfJob(job.ID, row.ID)), models.ErrAssetGone)
		}
		w.expect(w.Delete(ctx, w.alice, secrets, "A", false), "409", fmt.Sprintf("job %d, and 1 that you may not see", own.ID))
		w.expect(errOf(w.Change(ctx, w.alice, secrets, "A", hide, false)), "409", "ended: 1 that")
		if !has(others) {
			t.Error("a refused change took the secret")
		}
		must(w.Change(ctx, w.alice, secrets, "A", hide, true))
		if !has(own) || has(others) {
			t.Errorf("the owner's job has it: %t; another's: %t", has(own), has(others))
		}
		w.expect(errOf(w.queue(w.bob, row)), "made private") // a submit that crossed the change
		own.State, own.FinishedAt = client.Succeeded, new(models.Now())
		w.write(func(tx *models.Tx) error { return tx.SaveJob(own) })
		w.expect(w.Delete(ctx, w.alice, secrets, "A", false), "ok")
	})
}

func TestLeavingAndDeletingLeaveNothingDangling(t *testing.T) {
	each(t, func(t *testing.T, w *team) {
		ctx := t.Context()
		w.add(w.admin, secrets, "B", jobspec.Private)
		w.add(w.alice, secrets, "A", jobspec.Private)
		w.add(w.alice, secrets, "B", jobspec.Shared)
		w.add(w.alice, datasets, "d", jobspec.Shared)
		w.expect(w.access.RemoveMember(ctx, w.admin, workspace, "alice"), "ok")
		if list := must(w.List(ctx, w.admin, secrets)).Assets; len(list) != 2 || list[0].Name != "B" || list[1].Owner != "admin" {
			t.Errorf("left: %+v", list)
		}
		w.expect(w.DeleteStorage(ctx, w.admin, "nfs"), "409", "granted to default")
		w.expect(w.access.DeleteWorkspace(ctx, w.admin, workspace), "ok")
		w.expect(w.DeleteStorage(ctx, w.admin, "nfs"), "ok")
		if left := must(w.db.Read(ctx).AssetsNotSealedWith("none")); len(left) > 0 {
			t.Errorf("left: %+v", left)
		}
	})
}
