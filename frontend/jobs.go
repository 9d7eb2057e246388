package frontend

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/examples"
)

// jobsPerPage fills a tall screen, and keeps a refresh cheap.
const jobsPerPage = 50

type jobsView struct {
	frame
	Filter form
	Jobs   []client.Job
	// Array is set if the list is that of an array.
	Array *arrayView
	// Filtered says that an empty list may not mean an empty workspace.
	Filtered      bool
	Newest, Older string
	// Key makes a double click on the example submit it once.
	Key string
}

// StateOptions are the choices of the filter by state.
func (jobsView) StateOptions() []option {
	options := []option{{"", "Any state"}, {"active", "Not ended"}}
	for _, state := range client.JobStates {
		options = append(options, option{string(state), label(state)})
	}
	return options
}

func jobFilter(f form) client.JobFilter {
	filter := client.JobFilter{Name: f.text("name"), Tags: splitItems(strings.Join(f.Values["tag"], ","), ","), Owner: f.text("owner"), Pool: f.text("pool"), Cursor: f.text("cursor"), Limit: jobsPerPage}
	switch state := f.text("state"); state {
	case "":
	case "active":
		filter.States = slices.DeleteFunc(slices.Clone(client.JobStates), client.JobState.Final)
	default:
		filter.States = []client.JobState{client.JobState(state)}
	}
	return filter
}

func (c *console) showJobs(v *visit) error {
	frame, err := v.workspaceFrame("Jobs", "jobs")
	if err != nil {
		return err
	}
	f := form{Values: v.r.URL.Query()}
	filter := jobFilter(f)
	array, err := c.narrowToArray(v, f, &filter)
	if err != nil {
		return err
	}
	list, err := c.Jobs.List(v.ctx, v.caller, v.workspaceName(), filter)
	if err != nil {
		return err
	}
	path := jobsPath(v.workspaceName())
	view := jobsView{frame: frame, Filter: f, Jobs: list.Jobs, Array: array, Filtered: withQuery(path, f.Values) != path, Key: rand.Text()}
	if f.text("cursor") != "" {
		view.Newest = withCursor(path, f.Values, "")
	}
	if list.NextCursor != "" {
		view.Older = withCursor(path, f.Values, list.NextCursor)
	}
	return v.show("jobs", view)
}

func withCursor(path string, query url.Values, cursor string) string {
	query = maps.Clone(query)
	query.Set("cursor", cursor)
	return withQuery(path, query)
}

func (c *console) runExample(v *visit) error {
	spec, code := examples.FirstJob()
	upload, err := c.uploadFolder(v, code)
	if err != nil {
		return err
	}
	spec.Code = upload.ID
	job, err := c.Jobs.Submit(v.ctx, v.caller, v.workspaceName(), spec, v.form().text("key"))
	if err != nil {
		return err
	}
	return v.redirect(jobPath(job))
}

func (c *console) uploadFolder(v *visit, folder fs.FS) (client.Upload, error) {
	draft, err := c.Files.NewDraft(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return client.Upload{}, err
	}
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		return draft.AddFile(v.ctx, name, bytes.NewReader(data))
	})
	if err != nil {
		return client.Upload{}, err
	}
	return draft.Commit(v.ctx)
}
