package server

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// jobFile is a request's body, and how it was read.
type jobFile struct {
	reading.Result
	body []byte
}

func (a *api) readJobFile(c *gin.Context) (file jobFile, err error) {
	var how client.FileOptions
	if err := bindQuery(c, &how); err != nil {
		return file, err
	}
	if file.body, err = readBody(c); err != nil {
		return file, err
	}
	file.Result, err = a.Jobs.ReadFile(c.Request.Context(), callerOf(c), c.Param("workspace"), file.body, how)
	return file, file.located(err)
}

// located gives the problems that a pool or workspace has with a spec their lines in
// the body. A body of one line, as a client makes from a file, has none worth naming.
func (f jobFile) located(err error) error {
	if problems, ok := errors.AsType[jobspec.Problems](err); ok && bytes.ContainsRune(bytes.TrimSpace(f.body), '\n') {
		jobfile.Locate(problems, f.Result, f.body)
	}
	return err
}

// @ID convertJobFile
// @Summary Show how a job file is read
// @Description The body is a spec, or the text of a Vertex AI, LSF, Slurm or dlc file. The workspace's pools and mappings apply, and nothing is stored.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param format query string false "By default, detected from the content" Enums(trainyard, vertex, lsf, slurm, dlc)
// @Param file_name query string false "Names a job whose file does not"
// @Param pool query string false "Beats the pool or queue in the file"
// @Param code query string false "The id of an upload"
// @Param command query string false "Replaces the command, or stands in for the entrypoint of an image"
// @Param ignore_image query bool false "Leave out the images that the file names"
// @Param body body jobspec.Spec true "The file"
// @Success 200 {object} reading.Result
// @Failure 422 {object} client.Problem "The file is refused; each error has its line"
// @Router /api/v1/workspaces/{workspace}/jobs/convert [post]
func (a *api) convertJobFile(c *gin.Context) error {
	file, err := a.readJobFile(c)
	file.Spec = file.Spec.WithDefaults()
	return reply(c, http.StatusOK)(file.Result, err)
}

// @ID getWorkspaceMappings
// @Summary Get what the names in job files stand for in a workspace
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} reading.Site
// @Router /api/v1/workspaces/{workspace}/mappings [get]
func (a *api) getWorkspaceMappings(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Jobs.Site(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID listMappings
// @Summary List what queues, buckets and accelerators in job files stand for
// @Description For account admins.
// @Tags Jobs
// @Success 200 {object} client.MappingList
// @Router /api/v1/mappings [get]
func (a *api) listMappings(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Jobs.Mappings(c.Request.Context(), callerOf(c)))
}

// @ID setMapping
// @Summary Add a mapping, or replace the one of that kind and name
// @Description For account admins.
// @Tags Jobs
// @Param body body client.Mapping true "The mapping"
// @Success 200 {object} client.Mapping
// @Router /api/v1/mappings [put]
func (a *api) setMapping(c *gin.Context) error {
	var request client.Mapping
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Jobs.SetMapping(c.Request.Context(), callerOf(c), request))
}

// @ID deleteMapping
// @Summary Remove a mapping
// @Description For account admins.
// @Tags Jobs
// @Param kind query string true "The mapping's kind" Enums(queue, bucket, accelerator)
// @Param name query string true "The name that is mapped"
// @Success 204
// @Failure 404 {object} client.Problem "There is no such mapping"
// @Router /api/v1/mappings [delete]
func (a *api) deleteMapping(c *gin.Context) error {
	var query struct {
		Kind client.MappingKind `form:"kind"`
		Name string             `form:"name"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	return replyEmpty(c, a.Jobs.DeleteMapping(c.Request.Context(), callerOf(c), query.Kind, query.Name))
}
