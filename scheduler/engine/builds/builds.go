// Package builds finds the runner for each architecture that a pool's nodes may have.
package builds

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// Architectures are those that releases are built for.
var Architectures = []string{"amd64", "arm64", "ppc64le"}

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64}

// ArchOf returns Go's name for a processor as uname -m prints it.
func ArchOf(machine string) string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[machine], machine)
}

// Shelf is the builds that a server has.
type Shelf struct {
	// Self is a lasting copy of this program. Dir holds files named trainyard-linux-GOARCH, which go before it.
	Self, Dir string

	mutex sync.Mutex
	known map[string]hashed
}

type hashed struct {
	file fs.FileInfo
	engine.Program
}

// Runner returns the build for Linux on a GOARCH.
func (s *Shelf) Runner(arch string) (engine.Program, error) {
	if !slices.Contains(Architectures, arch) {
		return engine.Program{}, fmt.Errorf("there is no runner for the architecture %q, only for %v", arch, Architectures)
	}
	path := filepath.Join(s.Dir, "trainyard-linux-"+arch)
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && runtime.GOOS == "linux" && runtime.GOARCH == arch {
		path = s.Self
		file, err = os.Stat(path)
	}
	if err != nil {
		return engine.Program{}, fmt.Errorf("the server has no runner for %s; put this release's build for it at %s, or set --runner-dir", arch, path)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if old, ok := s.known[path]; ok && os.SameFile(old.file, file) && old.file.Size() == file.Size() && old.file.ModTime().Equal(file.ModTime()) {
		return old.Program, nil
	}
	program, err := examine(path, arch)
	if err == nil {
		if s.known == nil {
			s.known = map[string]hashed{}
		}
		s.known[path] = hashed{file, program}
	}
	return program, err
}

func examine(path, arch string) (engine.Program, error) {
	file, err := os.Open(path)
	if err != nil {
		return engine.Program{}, err
	}
	defer func() { _ = file.Close() }()
	if program, err := elf.NewFile(file); err != nil || program.Machine != machines[arch] {
		return engine.Program{}, fmt.Errorf("%s is not a program for Linux on %s", path, arch)
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return engine.Program{Path: path, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

// Dynamic reports whether a build needs the C library of wherever it runs.
func Dynamic(program engine.Program) bool {
	file, err := elf.Open(program.Path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
