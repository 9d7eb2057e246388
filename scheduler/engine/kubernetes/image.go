package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/distribution/reference"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/trainyard/trainyard/scheduler/engine/container"
)

const (
	// maxManifestBytes is the most that registries accept.
	maxManifestBytes = 4 << 20
	registryTimeout  = 30 * time.Second
)

// errNoImage is a registry's final answer.
var errNoImage = errors.New("no such image")

// entryPoint is how an image starts by itself. A pod's command replaces it with
// the runner, and Kubernetes does not tell what it was, so the registry is asked.
type entryPoint struct {
	// image names by digest the very image that was read.
	image           string
	entrypoint, cmd []string
}

type imageReader struct {
	plain []string
	// guarded is for the registries that jobs name, and trusting for those that the admin has.
	guarded, trusting *http.Client
}

func newImageReader(plain []string) *imageReader {
	client := func(loopback bool) *http.Client {
		dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkRegistryAddress(address, loopback) }}
		return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, IdleConnTimeout: registryTimeout}}
	}
	return &imageReader{plain: plain, guarded: client(false), trusting: client(true)}
}

// checkRegistryAddress keeps an image's name from sending the server where a pod could not go.
func checkRegistryAddress(dialled string, loopback bool) error {
	parsed, err := netip.ParseAddrPort(dialled)
	if err != nil {
		return err
	}
	address := parsed.Addr().WithZone("").Unmap()
	isMetadata := slices.ContainsFunc(container.MetadataRanges, func(network string) bool { return netip.MustParsePrefix(network).Contains(address) })
	if isMetadata || address.IsUnspecified() || address.IsLoopback() && !loopback {
		return fmt.Errorf("%w: the server does not look for registries at %s", errNoImage, address)
	}
	return nil
}

func (r *imageReader) entryPoint(ctx context.Context, image, arch string, known logins) (entryPoint, error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return entryPoint{}, fmt.Errorf("%w: %w", errNoImage, err)
	}
	name, err := registry.ParseReference(named.String())
	if err != nil {
		return entryPoint{}, fmt.Errorf("%w: %w", errNoImage, err)
	}
	client := &auth.Client{Client: r.guarded, Cache: auth.NewCache(), Credential: func(_ context.Context, host string) (auth.Credential, error) {
		login := known[container.RegistryOf(host)]
		return auth.Credential{Username: login.Username, Password: login.Password}, nil
	}}
	repository := &remote.Repository{Client: client, Reference: name, PlainHTTP: slices.Contains(r.plain, name.Registry)}
	if repository.PlainHTTP {
		client.Client = r.trusting
	}
	found, err := readEntryPoint(ctx, repository, arch)
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	denied := answered && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, answer.StatusCode)
	if denied || errors.Is(err, errdef.ErrNotFound) || errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = fmt.Errorf("%w, or no login for it in the pool's registry_logins: %w", errNoImage, err)
	}
	return found, err
}

func readEntryPoint(ctx context.Context, repository *remote.Repository, arch string) (entryPoint, error) {
	read := func(part oci.Descriptor, into any) error {
		if part.Size > maxManifestBytes {
			return fmt.Errorf("%w: its description has %d bytes", errNoImage, part.Size)
		}
		text, err := content.FetchAll(ctx, repository, part)
		if err != nil {
			return err
		}
		return json.Unmarshal(text, into)
	}
	top, err := repository.Resolve(ctx, repository.Reference.Reference)
	if err != nil {
		return entryPoint{}, err
	}
	// An index has manifests, and a manifest a config.
	var described struct {
		Manifests []oci.Descriptor `json:"manifests"`
		Config    oci.Descriptor   `json:"config"`
	}
	if err := read(top, &described); err != nil {
		return entryPoint{}, err
	}
	if len(described.Manifests) > 0 {
		at := slices.IndexFunc(described.Manifests, func(m oci.Descriptor) bool {
			platform := cmp.Or(m.Platform, &oci.Platform{})
			return platform.OS == "linux" && platform.Architecture == arch
		})
		if at < 0 {
			return entryPoint{}, fmt.Errorf("%w for linux/%s", errNoImage, arch)
		}
		if err := read(described.Manifests[at], &described); err != nil {
			return entryPoint{}, err
		}
	}
	var config oci.Image
	if err := read(described.Config, &config); err != nil {
		return entryPoint{}, err
	}
	pinned := repository.Reference
	pinned.Reference = top.Digest.String()
	return entryPoint{image: pinned.String(), entrypoint: config.Config.Entrypoint, cmd: config.Config.Cmd}, nil
}
