package server

import (
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

// @ID listRuntimes
// @Summary List the runtimes that jobs can load, with their versions
// @Tags Runtimes
// @Success 200 {object} client.RuntimeList
// @Router /api/v1/runtimes [get]
func (a *api) listRuntimes(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Runtimes.List(c.Request.Context(), callerOf(c)))
}

// @ID getRuntime
// @Summary Get a runtime with its versions
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Success 200 {object} client.Runtime
// @Router /api/v1/runtimes/{runtime_name} [get]
func (a *api) getRuntime(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Runtimes.Get(c.Request.Context(), callerOf(c), c.Param("runtime_name")))
}

// @ID addRuntimeVersion
// @Summary Add a version that is a folder or a conda environment on the nodes
// @Description For account admins. A runtime's first version is its default.
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Param body body client.NewRuntimeVersion true "The version"
// @Success 201 {object} client.Runtime
// @Failure 409 {object} client.Problem "The version exists"
// @Router /api/v1/runtimes/{runtime_name}/versions [post]
func (a *api) addRuntimeVersion(c *gin.Context) error {
	var wanted client.NewRuntimeVersion
	if err := bindJSON(c, &wanted); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Runtimes.Add(c.Request.Context(), callerOf(c), c.Param("runtime_name"), wanted))
}

// @ID uploadRuntimeVersion
// @Summary Add a version that is an archive
// @Description For account admins. It appears only if it arrives whole, matches its checksum and would unpack.
// @Tags Runtimes
// @Accept octet-stream
// @Param runtime_name path string true "The runtime's name"
// @Param version query string true "The new version"
// @Param sha256 query string true "The archive's SHA-256, in hex"
// @Param env query []string false "Variables, each as NAME=VALUE" collectionFormat(multi)
// @Param description query string false "What is new"
// @Param check query string false "The command of its check job"
// @Param body body string true "A tar, tar.gz, tar.zst, tar.bz2 or zip of up to 64 GiB"
// @Success 201 {object} client.Runtime
// @Failure 409 {object} client.Problem "The version exists"
// @Failure 413 {object} client.Problem "The archive is too large"
// @Router /api/v1/runtimes/{runtime_name}/archives [post]
func (a *api) uploadRuntimeVersion(c *gin.Context) error {
	var query struct {
		Version     string   `form:"version"`
		SHA256      string   `form:"sha256"`
		Env         []string `form:"env"`
		Description string   `form:"description"`
		Check       string   `form:"check"`
	}
	if err := bindQuery(c, &query); err != nil {
		return err
	}
	wanted := client.NewRuntimeVersion{Version: query.Version, SHA256: query.SHA256, Env: map[string]string{}, Description: query.Description, Check: query.Check}
	for _, pair := range query.Env {
		name, value, found := strings.Cut(pair, "=")
		if wanted.Env[name] = value; !found {
			return service.BadRequest("each env must be written as NAME=VALUE")
		}
	}
	if err := limitBody(c, client.MaxRuntimeBytes); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Runtimes.Upload(c.Request.Context(), callerOf(c), c.Param("runtime_name"), wanted, c.Request.Body))
}

// @ID checkRuntimeVersion
// @Summary Submit a job that tries a version
// @Description For account admins.
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Param version path string true "The version"
// @Param body body client.RuntimeCheck true "Where and how to run it"
// @Success 201 {object} client.Job
// @Router /api/v1/runtimes/{runtime_name}/versions/{version}/check [post]
func (a *api) checkRuntimeVersion(c *gin.Context) error {
	var check client.RuntimeCheck
	if err := bindJSON(c, &check); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Runtimes.Check(c.Request.Context(), callerOf(c), c.Param("runtime_name"), c.Param("version"), check))
}

// @ID setRuntimeDefault
// @Summary Choose the version that a runtime's bare name loads
// @Description For account admins. Jobs that have loaded another version keep it.
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Param body body client.RuntimeDefault true "The version"
// @Success 200 {object} client.Runtime
// @Failure 409 {object} client.Problem "Its last check failed"
// @Router /api/v1/runtimes/{runtime_name}/default [put]
func (a *api) setRuntimeDefault(c *gin.Context) error {
	var choice client.RuntimeDefault
	if err := bindJSON(c, &choice); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Runtimes.SetDefault(c.Request.Context(), callerOf(c), c.Param("runtime_name"), choice))
}

// @ID rollBackRuntime
// @Summary Make the previous default the default again
// @Description For account admins.
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Success 200 {object} client.Runtime
// @Failure 409 {object} client.Problem "There is no earlier default"
// @Router /api/v1/runtimes/{runtime_name}/rollback [post]
func (a *api) rollBackRuntime(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Runtimes.RollBack(c.Request.Context(), callerOf(c), c.Param("runtime_name")))
}

// @ID deleteRuntimeVersion
// @Summary Delete a version
// @Description For account admins. The runtime goes with its last version.
// @Tags Runtimes
// @Param runtime_name path string true "The runtime's name"
// @Param version path string true "The version"
// @Success 204
// @Failure 409 {object} client.Problem "It is the default, or an unfinished job uses it"
// @Router /api/v1/runtimes/{runtime_name}/versions/{version} [delete]
func (a *api) deleteRuntimeVersion(c *gin.Context) error {
	return replyEmpty(c, a.Runtimes.Delete(c.Request.Context(), callerOf(c), c.Param("runtime_name"), c.Param("version")))
}
