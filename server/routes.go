package server

import "github.com/gin-gonic/gin"

// handler answers a request, or returns the error that becomes its problem document.
type handler func(*gin.Context) error

type route struct {
	method, path string
	guard        guard
	handle       handler
}

// guard is what a request must pass before its handler runs.
type guard int

const (
	// signedIn needs a bearer token, and limits the body to maxBodyBytes.
	signedIn guard = iota
	// ownLimit needs a bearer token, and leaves the body's limit to the handler.
	ownLimit
	// public needs no token, and limits the body to maxBodyBytes.
	public
)

const (
	v1            = "/api/v1"
	workspacePath = v1 + "/workspaces/:workspace"
	jobPath       = workspacePath + "/jobs/:id"
)

// routes is the whole API. Rights are checked behind it, by the services.
func (a *api) routes() []route {
	return []route{
		{"GET", "/healthz", public, a.getHealth},
		{"GET", "/readyz", public, a.getReadiness},
		{"GET", "/metrics", signedIn, a.getServerMetrics},
		{"GET", v1 + "/info", public, a.getInfo},
		{"GET", "/openapi.json", public, a.getOpenAPI},
		{"GET", "/api/docs", public, a.getAPIDocs},

		{"POST", v1 + "/login", public, a.login},
		{"POST", v1 + "/refresh", public, a.refreshSession},
		{"POST", v1 + "/logout", signedIn, a.logout},
		{"GET", v1 + "/me", signedIn, a.getMe},

		{"GET", v1 + "/tokens", signedIn, a.listTokens},
		{"POST", v1 + "/tokens", signedIn, a.createToken},
		{"DELETE", v1 + "/tokens/:token", signedIn, a.revokeToken},
		{"GET", workspacePath + "/service-accounts", signedIn, a.listServiceAccounts},
		{"POST", workspacePath + "/service-accounts", signedIn, a.createServiceAccount},
		{"DELETE", workspacePath + "/service-accounts/:account", signedIn, a.deleteServiceAccount},
		{"POST", workspacePath + "/service-accounts/:account/tokens", signedIn, a.createServiceToken},
		{"DELETE", workspacePath + "/service-accounts/:account/tokens/:token", signedIn, a.revokeServiceToken},

		{"GET", workspacePath + "/channels", signedIn, a.listChannels},
		{"GET", v1 + "/me/channels", signedIn, a.listOwnChannels},
		{"POST", workspacePath + "/channels", signedIn, a.createChannel},
		{"POST", v1 + "/me/channels", signedIn, a.createOwnChannel},
		{"PATCH", workspacePath + "/channels/:channel", signedIn, a.changeChannel},
		{"PATCH", v1 + "/me/channels/:channel", signedIn, a.changeOwnChannel},
		{"DELETE", workspacePath + "/channels/:channel", signedIn, a.deleteChannel},
		{"DELETE", v1 + "/me/channels/:channel", signedIn, a.deleteOwnChannel},
		{"POST", workspacePath + "/channels/:channel/test", signedIn, a.testChannel},
		{"POST", v1 + "/me/channels/:channel/test", signedIn, a.testOwnChannel},
		{"GET", workspacePath + "/channels/:channel/deliveries", signedIn, a.listDeliveries},
		{"GET", v1 + "/me/channels/:channel/deliveries", signedIn, a.listOwnDeliveries},
		{"GET", v1 + "/webhook-networks", signedIn, a.getWebhookNetworks},
		{"PUT", v1 + "/webhook-networks", signedIn, a.setWebhookNetworks},

		{"GET", v1 + "/users", signedIn, a.listUsers},
		{"POST", v1 + "/users", signedIn, a.createUser},
		{"PATCH", v1 + "/users/:username", signedIn, a.changeUser},

		{"GET", v1 + "/workspaces", signedIn, a.listWorkspaces},
		{"POST", v1 + "/workspaces", signedIn, a.createWorkspace},
		{"GET", workspacePath, signedIn, a.getWorkspace},
		{"DELETE", workspacePath, signedIn, a.deleteWorkspace},
		{"GET", workspacePath + "/members", signedIn, a.listMembers},
		{"PUT", workspacePath + "/members/:username", signedIn, a.setMember},
		{"DELETE", workspacePath + "/members/:username", signedIn, a.removeMember},
		{"GET", workspacePath + "/members/:username/rights", signedIn, a.getMemberRights},
		{"PUT", workspacePath + "/owner", signedIn, a.handOverWorkspace},
		{"GET", workspacePath + "/roles", signedIn, a.listRoles},
		{"POST", workspacePath + "/roles", signedIn, a.createRole},
		{"PATCH", workspacePath + "/roles/:role", signedIn, a.changeRole},
		{"DELETE", workspacePath + "/roles/:role", signedIn, a.deleteRole},
		{"GET", workspacePath + "/audit", signedIn, a.listWorkspaceAudit},
		{"GET", workspacePath + "/audit/export", signedIn, a.exportWorkspaceAudit},
		{"GET", v1 + "/audit", signedIn, a.listAudit},
		{"GET", v1 + "/audit/export", signedIn, a.exportAudit},

		{"GET", v1 + "/pools", signedIn, a.listPools},
		{"POST", v1 + "/pools", signedIn, a.addPool},
		{"DELETE", v1 + "/pools/:pool", signedIn, a.removePool},
		{"POST", v1 + "/pools/:pool/test", signedIn, a.testPool},
		{"GET", v1 + "/engines", signedIn, a.listEngines},
		{"POST", v1 + "/engines/:engine/test", signedIn, a.testEngine},
		{"PATCH", v1 + "/pools/:pool", signedIn, a.changePool},
		{"GET", workspacePath + "/pools", signedIn, a.listWorkspacePools},
		{"PATCH", v1 + "/pools/:pool/labels", signedIn, a.labelNodes},
		{"DELETE", v1 + "/pools/:pool/nodes/:node/suspicion", signedIn, a.clearSuspicion},
		{"GET", v1 + "/pools/:pool/quotas", signedIn, a.listPoolQuotas},
		{"GET", workspacePath + "/quotas", signedIn, a.listQuotas},
		{"PUT", workspacePath + "/quotas/:pool", signedIn, a.setQuota},
		{"DELETE", workspacePath + "/quotas/:pool", signedIn, a.deleteQuota},
		{"GET", v1 + "/pools/:pool", signedIn, a.getPool},
		{"GET", v1 + "/pools/:pool/map", signedIn, a.getPoolMap},
		{"GET", v1 + "/pools/:pool/queue", signedIn, a.getPoolQueue},
		{"GET", v1 + "/pools/:pool/checks", signedIn, a.listPoolChecks},
		{"POST", v1 + "/pools/:pool/checks", signedIn, a.checkPool},
		{"GET", v1 + "/pools/:pool/checks/:id", signedIn, a.getPoolCheck},
		{"PUT", v1 + "/pools/:pool/check-settings", signedIn, a.setCheckSettings},
		{"GET", v1 + "/pools/:pool/maintenance", signedIn, a.listMaintenance},
		{"POST", v1 + "/pools/:pool/maintenance", signedIn, a.planMaintenance},
		{"GET", v1 + "/pools/:pool/maintenance/:id", signedIn, a.getMaintenance},
		{"PATCH", v1 + "/pools/:pool/maintenance/:id", signedIn, a.changeMaintenance},
		{"POST", v1 + "/pools/:pool/maintenance/:id/resume", signedIn, a.endMaintenance},
		{"GET", v1 + "/gpu-hours", signedIn, a.getGPUHours},
		{"GET", v1 + "/gpu-hours/export", signedIn, a.exportGPUHours},
		{"GET", workspacePath + "/gpu-hours", signedIn, a.getWorkspaceGPUHours},
		{"GET", workspacePath + "/gpu-hours/export", signedIn, a.exportWorkspaceGPUHours},

		{"GET", v1 + "/runtimes", signedIn, a.listRuntimes},
		{"GET", v1 + "/runtimes/:runtime_name", signedIn, a.getRuntime},
		{"POST", v1 + "/runtimes/:runtime_name/versions", signedIn, a.addRuntimeVersion},
		{"POST", v1 + "/runtimes/:runtime_name/archives", ownLimit, a.uploadRuntimeVersion},
		{"POST", v1 + "/runtimes/:runtime_name/versions/:version/check", signedIn, a.checkRuntimeVersion},
		{"DELETE", v1 + "/runtimes/:runtime_name/versions/:version", signedIn, a.deleteRuntimeVersion},
		{"PUT", v1 + "/runtimes/:runtime_name/default", signedIn, a.setRuntimeDefault},
		{"POST", v1 + "/runtimes/:runtime_name/rollback", signedIn, a.rollBackRuntime},

		{"GET", v1 + "/storage", signedIn, a.listStorage},
		{"GET", v1 + "/storage-plan", signedIn, a.planStorage},
		{"POST", v1 + "/storage", signedIn, a.createStorage},
		{"PATCH", v1 + "/storage/:storage", signedIn, a.changeStorage},
		{"DELETE", v1 + "/storage/:storage", signedIn, a.deleteStorage},
		{"GET", workspacePath + "/storage", signedIn, a.listGrantedStorage},
		{"PUT", workspacePath + "/storage/:storage", signedIn, a.grantStorage},
		{"DELETE", workspacePath + "/storage/:storage", signedIn, a.revokeStorage},
		{"GET", workspacePath + "/assets/:kind", signedIn, a.listAssets},
		{"POST", workspacePath + "/assets/:kind", signedIn, a.createAsset},
		{"GET", workspacePath + "/assets/:kind/:asset", signedIn, a.getAsset},
		{"PATCH", workspacePath + "/assets/:kind/:asset", signedIn, a.changeAsset},
		{"DELETE", workspacePath + "/assets/:kind/:asset", signedIn, a.deleteAsset},
		{"POST", workspacePath + "/assets/:kind/:asset/versions", signedIn, a.addDatasetVersion},
		{"GET", workspacePath + "/defaults", signedIn, a.getDefaults},
		{"PATCH", workspacePath + "/defaults", signedIn, a.changeDefaults},

		{"GET", workspacePath + "/jobs", signedIn, a.listJobs},
		{"POST", workspacePath + "/jobs", signedIn, a.submitJob},
		{"POST", workspacePath + "/jobs/dry-run", signedIn, a.dryRunJob},
		{"POST", workspacePath + "/jobs/convert", signedIn, a.convertJobFile},
		{"GET", workspacePath + "/mappings", signedIn, a.getWorkspaceMappings},
		{"GET", v1 + "/mappings", signedIn, a.listMappings},
		{"PUT", v1 + "/mappings", signedIn, a.setMapping},
		{"DELETE", v1 + "/mappings", signedIn, a.deleteMapping},
		{"GET", workspacePath + "/arrays/:id", signedIn, a.getArray},
		{"POST", workspacePath + "/arrays/:id/stop", signedIn, a.stopArray},
		{"GET", jobPath, signedIn, a.getJob},
		{"PATCH", jobPath, signedIn, a.changeJob},
		{"DELETE", jobPath, signedIn, a.deleteJob},
		{"POST", jobPath + "/stop", signedIn, a.stopJob},
		{"POST", jobPath + "/force-end", signedIn, a.forceEndJob},
		{"GET", jobPath + "/clone", signedIn, a.getCloneSpec},
		{"POST", jobPath + "/clone", signedIn, a.cloneJob},
		{"GET", jobPath + "/resume", signedIn, a.getResumeSpec},
		{"POST", jobPath + "/resume", signedIn, a.resumeJob},
		{"GET", jobPath + "/events", signedIn, a.listEvents},
		{"GET", jobPath + "/metrics", signedIn, a.getJobMetrics},
		{"GET", jobPath + "/attempts", signedIn, a.listAttempts},
		{"GET", jobPath + "/stacks", signedIn, a.getStacks},
		{"POST", jobPath + "/stacks", signedIn, a.takeStacks},
		{"GET", jobPath + "/exec", signedIn, a.execInJob},
		{"GET", jobPath + "/port-forward", signedIn, a.forwardJobPort},

		{"GET", workspacePath + "/templates", signedIn, a.listTemplates},
		{"POST", workspacePath + "/templates", signedIn, a.saveTemplate},
		{"GET", workspacePath + "/templates/:template", signedIn, a.getTemplate},
		{"DELETE", workspacePath + "/templates/:template", signedIn, a.deleteTemplate},

		{"GET", jobPath + "/logs", signedIn, a.listLogLines},
		{"GET", jobPath + "/logs/count", signedIn, a.countLogLines},
		{"GET", jobPath + "/logs/histogram", signedIn, a.getLogHistogram},
		{"GET", jobPath + "/logs/context", signedIn, a.getLogContext},
		{"GET", jobPath + "/logs/download", signedIn, a.downloadLogs},
		{"GET", jobPath + "/logs/follow", signedIn, a.followLogs},
		{"GET", workspacePath + "/logs", signedIn, a.searchLogs},
		{"GET", workspacePath + "/logs/count", signedIn, a.countWorkspaceLogLines},
		{"GET", workspacePath + "/log-settings", signedIn, a.getLogSettings},
		{"PATCH", workspacePath + "/log-settings", signedIn, a.changeLogSettings},

		{"POST", workspacePath + "/uploads", ownLimit, a.createUpload},
		{"POST", workspacePath + "/uploads/missing", ownLimit, a.findMissingChunks},
		{"POST", workspacePath + "/uploads/chunks", ownLimit, a.putChunks},
		{"POST", workspacePath + "/uploads/archive", ownLimit, a.uploadArchive},
		{"GET", jobPath + "/outputs", signedIn, a.listOutputs},
		{"GET", jobPath + "/outputs/file", signedIn, a.downloadOutput},
		{"POST", jobPath + "/outputs/dataset", signedIn, a.saveOutput},
		{"GET", jobPath + "/outputs/archive", signedIn, a.downloadOutputArchive},
	}
}
