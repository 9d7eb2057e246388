package frontend

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"

	"github.com/trainyard/trainyard/service"
)

//go:embed static templates
var embedded embed.FS

// staticVersion changes with any static file. It is a folder in their paths, so
// that the imports of a module change with it.
var staticVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	// Reading embedded files cannot fail.
	_ = fs.WalkDir(embedded, "static", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := embedded.ReadFile(name)
		hash.Write(data)
		return nil
	})
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func staticPath(name string) string { return "/static/" + staticVersion() + "/" + name }

func serveStatic(v *visit) error {
	name := "static/" + v.r.PathValue("file")
	if info, err := fs.Stat(embedded, name); err != nil || info.IsDir() {
		return service.NotFound("file")
	}
	// During an upgrade, a replica may be asked for another release's files.
	if v.r.PathValue("version") == staticVersion() {
		v.w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, embedded, name)
	return nil
}
