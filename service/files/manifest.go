package files

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
)

const (
	// MaxManifestBytes bounds a list of files or chunks as JSON. It gives each of
	// the most files that an upload may have a path of about 200 bytes.
	MaxManifestBytes = 32 << 20
	// maxProblems is as many as anyone reads.
	maxProblems = 20
	// shownPathBytes keeps an absurd path from filling a message.
	shownPathBytes = 200
	// codeField is the spec's and the form's field that problems are filed under.
	codeField       = "code"
	manifestVersion = 1
	hashLength      = 64
)

// manifest is the stored list of an upload's files, sorted by path.
type manifest struct {
	Version int                 `json:"version"`
	Files   []client.UploadFile `json:"files"`
}

func (s *Service) readManifest(ctx context.Context, upload *models.Upload) ([]client.UploadFile, error) {
	var stored manifest
	if err := json.NewDecoder(s.newChunkReader(ctx, upload.Uploader, upload.Manifest)).Decode(&stored); err != nil {
		return nil, fmt.Errorf("read the upload %s: %w", upload.ID, err)
	}
	if stored.Version != manifestVersion {
		return nil, fmt.Errorf("the upload %s has format %d: run a newer Trainyard", upload.ID, stored.Version)
	}
	return stored.Files, nil
}

func chunksOf(files []client.UploadFile) []string {
	var hashes []string
	for _, file := range files {
		hashes = append(hashes, file.Chunks...)
	}
	return hashes
}

func tooManyFiles() error {
	return service.TooLarge("the code has more than the limit of %d files and folders; leave out data and environments", client.MaxUploadFiles)
}

func tooManyBytes() error {
	return service.TooLarge("the code is larger than the limit of %s unpacked; leave out data and checkpoints", jobspec.Size(client.MaxUploadBytes).Rounded())
}

func entryProblem(name, message string) jobspec.Problem {
	return jobspec.Problem{Field: codeField, Message: "holds " + quotePath(name) + ", which " + message}
}

func refuseEntry(name, message string) error {
	return service.Invalid(jobspec.Problems{entryProblem(name, message)})
}

func quotePath(name string) string { return strconv.Quote(prose.Abridge(name, shownPathBytes)) }

// checkFiles refuses a list that is over the limits, or that could not be
// unpacked inside one folder.
func checkFiles(files []client.UploadFile) error {
	if len(files) > client.MaxUploadFiles {
		return tooManyFiles()
	}
	var problems jobspec.Problems
	report := func(name, message string) {
		if len(problems) < maxProblems {
			problems = append(problems, entryProblem(name, message))
		}
	}
	kinds := make(map[string]client.FileKind, len(files))
	var size int64
	for _, file := range files {
		if file.Size > client.MaxUploadBytes-size {
			return tooManyBytes()
		}
		size += max(file.Size, 0)
		if err := file.CheckPaths(); err != nil {
			report(file.Path, err.Error())
		} else if message := shapeProblem(file); message != "" {
			report(file.Path, message)
		} else if _, twice := kinds[file.Path]; twice {
			report(file.Path, "appears twice")
		} else {
			kinds[file.Path] = file.Kind
		}
	}
	if len(problems) > 0 {
		return service.Invalid(problems)
	}
	for _, file := range files {
		// Folders that are only implied count too: a runner has to make each.
		parent := path.Dir(file.Path)
		for ; parent != "." && kinds[parent] == ""; parent = path.Dir(parent) {
			kinds[parent] = client.KindFolder
		}
		if len(kinds) > client.MaxUploadFiles {
			return tooManyFiles()
		}
		if parent != "." && kinds[parent] != client.KindFolder {
			report(file.Path, fmt.Sprintf("lies below the %s %s", kinds[parent], quotePath(parent)))
		}
	}
	if len(problems) > 0 {
		return service.Invalid(problems)
	}
	return nil
}

func shapeProblem(file client.UploadFile) string {
	switch {
	case file.Kind != client.KindFile && file.Kind != client.KindFolder && file.Kind != client.KindLink:
		return "must have the kind file, folder or link"
	case file.Kind != client.KindLink && file.Target != "":
		return "has a target and is not a link"
	case file.Kind != client.KindFile && file.Size != 0:
		return "has a size and is not a file"
	case file.Size < 0 || int64(len(file.Chunks)) != (file.Size+client.ChunkBytes-1)/client.ChunkBytes:
		return "must have one chunk for each started MiB of its size"
	}
	for _, hash := range file.Chunks {
		if !isHash(hash) {
			return "has a chunk that is not a SHA-256 hash in lower-case hex"
		}
	}
	return ""
}

func isHash(text string) bool {
	return len(text) == hashLength && strings.Trim(text, "0123456789abcdef") == ""
}
