package server

import (
	"cmp"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/files"
)

// @ID findMissingChunks
// @Summary Find which chunks of code you have yet to send
// @Description Only what you have sent to this workspace yourself counts as present.
// @Tags Files
// @Param workspace path string true "The workspace's name"
// @Param body body client.ChunkList true "The SHA-256 hashes of each MiB of each file"
// @Success 200 {object} client.ChunkList
// @Router /api/v1/workspaces/{workspace}/uploads/missing [post]
func (a *api) findMissingChunks(c *gin.Context) error {
	var wanted client.ChunkList
	if err := a.bindManifest(c, &wanted); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Files.MissingChunks(c.Request.Context(), callerOf(c), c.Param("workspace"), wanted))
}

// @ID putChunks
// @Summary Send chunks of code
// @Tags Files
// @Accept octet-stream
// @Param workspace path string true "The workspace's name"
// @Param body body string true "A tar or tar.gz of up to 64 MiB. Each entry is a chunk of up to 1 MiB, named by its SHA-256 hash"
// @Success 204
// @Failure 413 {object} client.Problem "The request is too large"
// @Router /api/v1/workspaces/{workspace}/uploads/chunks [post]
func (a *api) putChunks(c *gin.Context) error {
	if err := limitBody(c, files.MaxChunkRequestBytes); err != nil {
		return err
	}
	return replyEmpty(c, a.Files.PutChunks(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Request.Body))
}

// @ID createUpload
// @Summary Make an upload of chunks that you have sent
// @Description The upload's id goes into a spec's code field. The same files get the same id.
// @Tags Files
// @Param workspace path string true "The workspace's name"
// @Param body body client.NewUpload true "The files"
// @Success 201 {object} client.Upload
// @Failure 409 {object} client.Problem "A chunk has not been sent"
// @Failure 413 {object} client.Problem "The code is over a limit"
// @Router /api/v1/workspaces/{workspace}/uploads [post]
func (a *api) createUpload(c *gin.Context) error {
	var upload client.NewUpload
	if err := a.bindManifest(c, &upload); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Files.CreateUpload(c.Request.Context(), callerOf(c), c.Param("workspace"), upload))
}

// @ID uploadArchive
// @Summary Make an upload of an archive
// @Description If one folder encloses all entries, it becomes the working folder.
// @Tags Files
// @Accept octet-stream
// @Param workspace path string true "The workspace's name"
// @Param body body string true "A zip, tar or tar.gz of up to 1 GiB"
// @Success 201 {object} client.Upload
// @Failure 413 {object} client.Problem "The archive or its content is over a limit"
// @Router /api/v1/workspaces/{workspace}/uploads/archive [post]
func (a *api) uploadArchive(c *gin.Context) error {
	if err := limitBody(c, client.MaxArchiveBytes); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Files.UploadArchive(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Request.Body))
}

// bindManifest reads a large body, and only from someone who may upload.
func (a *api) bindManifest(c *gin.Context, target any) error {
	if err := a.Files.MayUpload(c.Request.Context(), callerOf(c), c.Param("workspace")); err != nil {
		return err
	}
	if err := limitBody(c, files.MaxManifestBytes); err != nil {
		return err
	}
	return bindJSON(c, target)
}

// outputRef returns the job and the path in its outputs that the request names.
func outputRef(c *gin.Context) (service.JobRef, string, error) {
	var query struct {
		Path string `form:"path"`
	}
	ref, err := jobRef(c)
	err = cmp.Or(err, bindQuery(c, &query))
	return ref, query.Path, err
}

// @ID listOutputs
// @Summary List a folder of a job's outputs
// @Tags Files
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id"
// @Param path query string false "A folder inside the output folder"
// @Success 200 {object} client.OutputList
// @Failure 409 {object} client.Problem "The path is not a folder that can be read"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/outputs [get]
func (a *api) listOutputs(c *gin.Context) error {
	ref, dir, err := outputRef(c)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Files.Outputs(c.Request.Context(), callerOf(c), ref, dir))
}

// @ID downloadOutput
// @Summary Download a file of a job's outputs
// @Description Takes Range and If-Range.
// @Tags Files
// @Produce octet-stream
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id"
// @Param path query string true "A file inside the output folder"
// @Success 200 {file} file
// @Success 206 {file} file
// @Failure 409 {object} client.Problem "The path is not a file that can be read"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/outputs/file [get]
func (a *api) downloadOutput(c *gin.Context) error {
	ref, name, err := outputRef(c)
	if err != nil {
		return err
	}
	file, err := a.Files.OpenOutput(c.Request.Context(), callerOf(c), ref, name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return files.ServeOutput(c.Writer, c.Request, file)
}

// @ID downloadOutputArchive
// @Summary Download a folder of a job's outputs as tar.gz
// @Tags Files
// @Produce octet-stream
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id"
// @Param path query string false "A folder inside the output folder"
// @Success 200 {file} file
// @Failure 409 {object} client.Problem "The path is not a folder that can be read"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/outputs/archive [get]
func (a *api) downloadOutputArchive(c *gin.Context) error {
	ref, dir, err := outputRef(c)
	if err != nil {
		return err
	}
	files.SetAttachment(c.Writer.Header(), files.ArchiveName(ref, dir))
	return a.Files.WriteOutputArchive(c.Request.Context(), callerOf(c), ref, dir, c.Writer)
}
