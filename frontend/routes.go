package frontend

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

// guard is what a request must pass before its handler runs. Under every
// guard, a POST must also come from the console's own origin with its token.
type guard int

const (
	signedIn guard = iota
	anyone
	// uploading is signedIn for a handler that reads a form with files as it
	// arrives, through openMultipart, which checks the token.
	uploading
)

type route struct {
	pattern string
	guard   guard
	handle  func(*visit) error
}

func (c *console) routes() []route {
	const workspace = "/workspaces/{workspace}"
	const job = workspace + "/jobs/{job}"
	return []route{
		{"GET /static/{version}/{file...}", anyone, serveStatic},
		{"GET /login", anyone, c.showSignIn},
		{"POST /login", anyone, c.signIn},
		{"GET " + ssoPath, anyone, c.beginSSO},
		{"GET " + SSOCallbackPath, anyone, c.finishSSO},
		{"POST /logout", signedIn, c.signOut},
		{"GET /{$}", signedIn, func(v *visit) error { return v.redirect(workspacesPath) }},

		{"GET /account", signedIn, c.showAccount},
		{"POST /account/password", signedIn, c.changePassword},
		{"POST /account/tokens", signedIn, c.createToken},
		{"POST /account/tokens/{token}/revoke", signedIn, c.revokeToken},
		{"GET " + workspace + "/service-accounts", signedIn, c.showServiceAccounts},
		{"POST " + workspace + "/service-accounts", signedIn, c.createServiceAccount},
		{"POST " + workspace + "/service-accounts/{account}/delete", signedIn, c.deleteServiceAccount},
		{"POST " + workspace + "/service-accounts/{account}/tokens", signedIn, c.createServiceToken},
		{"POST " + workspace + "/service-accounts/{account}/tokens/{token}/revoke", signedIn, c.revokeServiceToken},

		{"GET " + ownChannelsPath, signedIn, c.showNotifications},
		{"POST " + ownChannelsPath, signedIn, c.createChannel},
		{"POST " + ownChannelsPath + "/{channel}", signedIn, c.changeChannel},
		{"POST " + ownChannelsPath + "/{channel}/test", signedIn, c.testChannel},
		{"POST " + ownChannelsPath + "/{channel}/delete", signedIn, c.deleteChannel},
		{"GET " + workspace + "/notifications", signedIn, c.showNotifications},
		{"POST " + workspace + "/notifications", signedIn, c.createChannel},
		{"POST " + workspace + "/notifications/{channel}", signedIn, c.changeChannel},
		{"POST " + workspace + "/notifications/{channel}/test", signedIn, c.testChannel},
		{"POST " + workspace + "/notifications/{channel}/delete", signedIn, c.deleteChannel},
		{"POST /webhook-networks", signedIn, c.setWebhookNetworks},

		{"GET /users", signedIn, c.showUsers},
		{"POST /users", signedIn, c.createUser},
		{"POST /users/{username}", signedIn, c.changeUser},
		{"GET /audit", signedIn, c.showAudit},
		{"GET /audit/export", signedIn, c.exportAudit},

		{"GET /pools", signedIn, c.showPools},
		{"GET /pools/{pool}", signedIn, c.showPoolMap},
		{"GET /pools/{pool}/queue", signedIn, c.showPoolQueue},
		{"GET /pools/{pool}/quotas", signedIn, c.showPoolQuotas},
		{"POST /pools/{pool}/quotas", signedIn, c.setQuota},
		{"POST /pools/{pool}/quotas/{workspace}/delete", signedIn, c.deleteQuota},
		{"GET /pools/{pool}/settings", signedIn, c.showPoolSettings},
		{"POST /pools/{pool}/settings", signedIn, c.changePoolSettings},
		{"GET /pools/{pool}/connection", signedIn, c.showPoolConnection},
		{"POST /pools/{pool}/connection", signedIn, c.changePoolConnection},
		{"POST /pools/{pool}/delete", signedIn, c.removePool},
		{"GET /engines", signedIn, c.showEngines},
		{"GET /engines/{engine}", signedIn, c.showNewPool},
		{"POST /engines/{engine}", signedIn, c.addPool},
		{"POST /pools/{pool}/labels", signedIn, c.labelNodes},
		{"POST /pools/{pool}/clear", signedIn, c.clearSuspicion},
		{"GET /pools/{pool}/checks", signedIn, c.showReadiness},
		{"POST /pools/{pool}/checks", signedIn, c.checkPool},
		{"GET /pools/{pool}/maintenance", signedIn, c.showMaintenance},
		{"POST /pools/{pool}/maintenance", signedIn, c.planMaintenance},
		{"POST /pools/{pool}/maintenance/change", signedIn, c.changeMaintenance},
		{"POST /pools/{pool}/maintenance/{id}/resume", signedIn, c.endMaintenance},
		{"GET /gpu-hours", signedIn, c.showGPUHours},
		{"GET /gpu-hours/export", signedIn, c.exportGPUHours},
		{"GET " + workspace + "/gpu-hours", signedIn, c.showGPUHours},
		{"GET " + workspace + "/gpu-hours/export", signedIn, c.exportGPUHours},

		{"GET /workspaces", signedIn, c.showWorkspaces},
		{"POST /workspaces", signedIn, c.createWorkspace},
		{"GET " + workspace, signedIn, c.showOverview},
		{"POST " + workspace + "/pools/{pool}", signedIn, c.changePool},
		{"GET " + workspace + "/members", signedIn, c.showMembers},
		{"POST " + workspace + "/members", signedIn, c.setMember},
		{"POST " + workspace + "/members/{username}/remove", signedIn, c.removeMember},
		{"GET " + workspace + "/members/{username}", signedIn, c.showMember},
		{"POST " + workspace + "/members/{username}/owner", signedIn, c.handOver},
		{"GET " + workspace + "/roles", signedIn, c.showRoles},
		{"GET " + workspace + "/new-role", signedIn, c.showRole},
		{"POST " + workspace + "/roles", signedIn, c.saveRole},
		{"GET " + workspace + "/roles/{role}", signedIn, c.showRole},
		{"POST " + workspace + "/roles/{role}", signedIn, c.saveRole},
		{"POST " + workspace + "/roles/{role}/delete", signedIn, c.deleteRole},
		{"GET " + workspace + "/audit", signedIn, c.showAudit},
		{"GET " + workspace + "/audit/export", signedIn, c.exportAudit},
		{"GET " + workspace + "/settings", signedIn, c.showSettings},
		{"POST " + workspace + "/settings", signedIn, c.changeSettings},
		{"POST " + workspace + "/delete", signedIn, c.deleteWorkspace},
		{"GET " + workspace + "/search", signedIn, c.showSearch},

		{"GET /runtimes", signedIn, c.showRuntimes},
		{"POST /runtimes", uploading, c.addRuntime},
		{"POST /runtimes/{runtime}/rollback", signedIn, c.rollBackRuntime},
		{"GET /runtimes/{runtime}/versions/{version}/check", signedIn, c.showRuntimeCheck},
		{"POST /runtimes/{runtime}/versions/{version}/check", signedIn, c.checkRuntimeVersion},
		{"POST /runtimes/{runtime}/versions/{version}/default", signedIn, c.setRuntimeDefault},
		{"POST /runtimes/{runtime}/versions/{version}/delete", signedIn, c.deleteRuntimeVersion},

		{"GET /storage", signedIn, c.showStorageList},
		{"GET /storage-plan", signedIn, c.showStoragePlan},
		{"POST /storage", signedIn, c.createStorage},
		{"GET /storage/{storage}", signedIn, c.showStorage},
		{"POST /storage/{storage}", signedIn, c.changeStorage},
		{"POST /storage/{storage}/delete", signedIn, c.deleteStorage},
		{"POST /storage/{storage}/grants", signedIn, c.grantStorage},
		{"POST /storage/{storage}/grants/{workspace}/revoke", signedIn, c.revokeStorage},
		{"POST " + workspace + "/settings/defaults", signedIn, c.changeDefaults},
		{"GET " + workspace + "/assets/{kind}", signedIn, c.showAssets},
		{"POST " + workspace + "/assets/{kind}", signedIn, c.createAsset},
		{"GET " + workspace + "/assets/{kind}/{asset}", signedIn, c.showAsset},
		{"POST " + workspace + "/assets/{kind}/{asset}", signedIn, c.changeAsset},
		{"POST " + workspace + "/assets/{kind}/{asset}/versions", signedIn, c.addDatasetVersion},
		{"POST " + workspace + "/assets/{kind}/{asset}/delete", signedIn, c.deleteAsset},

		{"GET " + workspace + "/jobs", signedIn, c.showJobs},
		{"GET " + workspace + "/jobs/new", signedIn, c.showCreateTask},
		{"POST " + workspace + "/jobs/new", uploading, c.createTask},
		{"POST " + workspace + "/jobs/file", uploading, c.readTaskFile},
		{"GET " + mappingsPath, signedIn, c.showMappings},
		{"POST " + mappingsPath, signedIn, c.setMapping},
		{"POST " + mappingsPath + "/delete", signedIn, c.deleteMapping},
		{"POST " + workspace + "/jobs/example", signedIn, c.runExample},
		{"POST " + workspace + "/templates/{template}/delete", signedIn, c.deleteTemplate},
		{"GET " + job, signedIn, c.showJob},
		{"GET " + job + "/clone", signedIn, c.showClone},
		{"GET " + job + "/resume", signedIn, c.showResume},
		{"POST " + job + "/stop", signedIn, c.stopJob},
		{"POST " + job + "/force-end", signedIn, c.forceEndJob},
		{"POST " + job + "/change", signedIn, c.changeJob},
		{"POST " + workspace + "/arrays/{array}/stop", signedIn, c.stopArray},
		{"POST " + job + "/delete", signedIn, c.deleteJob},
		{"GET " + job + "/events", signedIn, c.showEvents},
		{"GET " + job + "/metrics", signedIn, c.showMetrics},
		{"GET " + job + "/stacks", signedIn, c.showStacks},
		{"POST " + job + "/stacks", signedIn, c.takeStacks},
		{"GET " + job + "/outputs", signedIn, c.showOutputs},
		{"GET " + job + "/outputs/file", signedIn, c.downloadOutput},
		{"GET " + job + "/outputs/dataset", signedIn, c.showSaveOutput},
		{"POST " + job + "/outputs/dataset", signedIn, c.saveOutput},
		{"GET " + job + "/outputs/archive", signedIn, c.downloadOutputArchive},
		{"GET " + job + "/logs", signedIn, c.showLogs},
		{"GET " + job + "/logs/lines", signedIn, c.showLogLines},
		{"GET " + job + "/logs/around", signedIn, c.showLinesAround},
		{"GET " + job + "/logs/follow", signedIn, c.followLogs},
		{"GET " + job + "/logs/histogram", signedIn, c.showLogHistogram},
		{"GET " + job + "/logs/download", signedIn, c.downloadLogs},

		{"/", anyone, func(*visit) error { return service.NotFound("page") }},
	}
}

// Patterns lists the console's routes, so that a test can hold each to the table of rights.
func Patterns() (patterns []string) {
	for _, r := range new(console).routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

func (c *console) serve(r route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		v := &visit{w: w, r: request, ctx: request.Context(), console: c}
		err := c.admit(v, r.guard)
		if err == nil {
			err = r.handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

const workspacesPath = "/workspaces"

func workspacePath(name string) string { return workspacesPath + "/" + url.PathEscape(name) }

func jobsPath(workspace string) string { return workspacePath(workspace) + "/jobs" }

func jobPathByID(workspace string, id int64) string {
	return jobsPath(workspace) + "/" + strconv.FormatInt(id, 10)
}

func jobPath(job client.Job) string { return jobPathByID(job.Workspace, job.ID) }

// withQuery returns the path with a query, less the keys whose value is empty.
func withQuery(path string, query url.Values) string {
	kept := url.Values{}
	for key, values := range query {
		for _, value := range values {
			if value != "" {
				kept.Add(key, value)
			}
		}
	}
	if len(kept) == 0 {
		return path
	}
	return path + "?" + kept.Encode()
}
