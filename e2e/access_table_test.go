package e2e

import (
	"slices"
	"strings"
)

// rule is a row of the table in docs/roles.md: whose things an admin, operator,
// developer, labeler and visitor may reach. The owner counts as an admin.
type rule string

const (
	anyone        rule = "no sign-in"
	signedIn      rule = "any user"
	accountAdmins rule = "account admins"
	owners        rule = "the owner"

	members        rule = "all | all        | all        | all        | all"
	admins         rule = "all |            |            |            |"
	creators       rule = "all | all        | all        |            |"
	readJobs       rule = "all | all        | own shared |            | shared"
	manageJobs     rule = "all | all        | own        |            |"
	execJobs       rule = "all | own        | own        |            |"
	createDatasets rule = "all | all        | all        | all        |"
	readDatasets   rule = "all | own shared | own shared | own shared | shared"
	listAssets     rule = "all | all        | all        |            | all"
	readAssets     rule = "all | own shared | own shared |            | shared"
	manageAssets   rule = "all | own        | own        | own        |"
)

// allows takes a kind of thing: the person's own (and private), or another's shared or private one.
func (r rule) allows(standing, kind string) bool {
	switch {
	case standing == "account-admin" || r == signedIn:
		return true
	case r == accountAdmins || standing == "outsider":
		return false
	case standing == "owner" || r == owners:
		return standing == "owner"
	}
	reach := strings.Split(string(r), "|")[slices.Index(builtInRoles, standing)]
	return strings.Contains(reach, "all") || strings.Contains(reach, kind)
}

// accessRow is a request that succeeds for those whom its rule allows. In the
// route, A stands for /api/v1, W for a workspace's path and J for a finished
// job's; without A it is the console's. Placeholders are made by fixtures, and
// one that has an owner is tried as each kind of thing.
type accessRow struct {
	route string
	who   rule
	body  string
}

func (r accessRow) request() (method, path string) {
	method, path, _ = strings.Cut(r.route, " ")
	return method, strings.NewReplacer("A/", "/api/v1/", "AW", "/api/v1/workspaces/{workspace}", "AJ", "/api/v1/workspaces/{workspace}/jobs/{job}",
		"W", "/workspaces/{workspace}", "J", "/workspaces/{workspace}/jobs/{job}").Replace(path)
}

const waitingSpec = `{"name": "n", "command": "true", "roles": [{"gpus": 1, "cpus": 1, "memory": "512Mi"}]}`

var (
	endsSession = []string{"POST A/logout", "POST /logout", "POST /account/password"}
	// changesNothing lists what is no GET, and still leaves no entry in the audit log.
	changesNothing = []string{"POST A/refresh", "POST AW/jobs/dry-run", "POST AW/jobs/convert", "POST W/jobs/file", "POST AW/uploads/missing", "POST AW/uploads/chunks"}
)

var accessTable = []accessRow{
	{"GET /healthz", anyone, ""},
	{"GET /readyz", anyone, ""},
	{"GET /openapi.json", anyone, ""},
	{"GET /api/docs", anyone, ""},
	{"GET A/info", anyone, ""},
	{"GET /static/{new}/{new}", anyone, ""},
	{"GET /login", anyone, ""},
	{"GET /login/sso", anyone, ""},
	{"GET /login/sso/callback", anyone, ""},
	{"POST /login", anyone, "username=spare&password={password}"},
	{"POST A/login", anyone, `{"username": "spare", "password": "{password}"}`},
	{"POST A/refresh", anyone, `{"refresh_token": "{refresh}"}`},
	{"POST A/logout", signedIn, ""},
	{"POST /logout", signedIn, ""},
	{"GET A/me", signedIn, ""},
	{"GET /", signedIn, ""},
	{"GET /account", signedIn, ""},
	{"POST /account/password", signedIn, "current_password={password}&password={password}&again={password}"},
	{"GET A/tokens", signedIn, ""},
	{"POST A/tokens", signedIn, `{"name": "{new}"}`},
	{"POST /account/tokens", signedIn, "name={new}&days=1"},
	{"DELETE A/tokens/{token}", signedIn, ""},
	{"POST /account/tokens/{token}/revoke", signedIn, ""},

	{"GET A/me/channels", signedIn, ""},
	{"GET /account/notifications", signedIn, ""},
	{"POST A/me/channels", signedIn, `{"name": "{new}", "kind": "webhook", "target": "{hook}", "shared_only": true}`},
	{"POST /account/notifications", signedIn, "name={new}&kind=slack&target={hook}&events=hang"},
	{"PATCH A/me/channels/{own-channel}", signedIn, `{"paused": true}`},
	{"POST /account/notifications/{own-channel}", signedIn, "events=hang"},
	{"POST A/me/channels/{own-channel}/test", signedIn, ""},
	{"POST /account/notifications/{own-channel}/test", signedIn, ""},
	{"GET A/me/channels/{own-channel}/deliveries", signedIn, ""},
	{"DELETE A/me/channels/{own-channel}", signedIn, ""},
	{"POST /account/notifications/{own-channel}/delete", signedIn, ""},
	{"GET AW/channels", admins, ""},
	{"GET W/notifications", admins, ""},
	{"POST AW/channels", admins, `{"name": "{new}", "kind": "webhook", "target": "{hook}", "shared_only": true}`},
	{"POST W/notifications", admins, "name={new}&kind=slack&target={hook}&events=hang"},
	{"PATCH AW/channels/{channel}", admins, `{"paused": true}`},
	{"POST W/notifications/{channel}", admins, "events=hang"},
	{"POST AW/channels/{channel}/test", admins, ""},
	{"POST W/notifications/{channel}/test", admins, ""},
	{"GET AW/channels/{channel}/deliveries", admins, ""},
	{"DELETE AW/channels/{channel}", admins, ""},
	{"POST W/notifications/{channel}/delete", admins, ""},
	{"GET A/webhook-networks", accountAdmins, ""},
	{"PUT A/webhook-networks", accountAdmins, `{"networks": ["127.0.0.1"]}`},
	{"POST /webhook-networks", accountAdmins, "networks=127.0.0.1"},

	{"GET A/users", accountAdmins, ""},
	{"GET /users", accountAdmins, ""},
	{"POST A/users", accountAdmins, `{"username": "{new}", "password": "{password}"}`},
	{"POST /users", accountAdmins, "username={new}&password={password}"},
	{"PATCH A/users/{member}", accountAdmins, `{"password": "{password}"}`},
	{"POST /users/{member}", accountAdmins, "password={password}"},
	{"GET A/audit", accountAdmins, ""},
	{"GET /audit", accountAdmins, ""},
	{"GET /metrics", accountAdmins, ""},
	{"GET A/audit/export", accountAdmins, ""},
	{"GET /audit/export", accountAdmins, ""},

	{"GET A/workspaces", signedIn, ""},
	{"GET /workspaces", signedIn, ""},
	{"POST A/workspaces", accountAdmins, `{"name": "{new}"}`},
	{"POST /workspaces", accountAdmins, "name={new}"},
	{"DELETE A/workspaces/{empty}", accountAdmins, ""},
	{"POST /workspaces/{empty}/delete", accountAdmins, ""},
	{"GET AW", members, ""},
	{"GET W", members, ""},
	{"GET W/settings", admins, ""},
	{"POST W/settings", admins, "retention_days=9&max_job_size=1Gi"},
	{"GET AW/log-settings", members, ""},
	{"PATCH AW/log-settings", admins, `{"retention_days": 8}`},
	{"GET AW/audit", admins, ""},
	{"GET W/audit", admins, ""},
	{"GET AW/audit/export?format=json&action=member", admins, ""},
	{"GET W/audit/export", admins, ""},

	{"GET AW/members", members, ""},
	{"GET W/members", members, ""},
	{"GET AW/members/{member}/rights", members, ""},
	{"GET W/members/{member}", members, ""},
	{"PUT AW/members/{member}", admins, `{"roles": ["labeler"]}`},
	{"POST W/members", admins, "username={member}&roles=labeler"},
	{"DELETE AW/members/{member}", admins, ""},
	{"POST W/members/{member}/remove", admins, ""},
	{"PUT AW/owner", owners, `{"username": "{member}"}`},
	{"POST W/members/{member}/owner", owners, ""},
	{"GET AW/roles", members, ""},
	{"GET W/roles", members, ""},
	{"GET W/new-role", admins, ""},
	{"GET W/roles/{role}", admins, ""},
	{"POST AW/roles", admins, `{"name": "{new}", "levels": {"jobs": "own"}}`},
	{"POST W/roles", admins, "name={new}&levels.jobs=own"},
	{"PATCH AW/roles/{role}", admins, `{"max_priority": 3}`},
	{"POST W/roles/{role}", admins, "max_priority=3"},
	{"DELETE AW/roles/{role}", admins, ""},
	{"POST W/roles/{role}/delete", admins, ""},
	{"GET AW/service-accounts", admins, ""},
	{"GET W/service-accounts", admins, ""},
	{"POST AW/service-accounts", admins, `{"name": "{new}", "roles": ["visitor"]}`},
	{"POST W/service-accounts", admins, "name={new}&roles=visitor"},
	{"DELETE AW/service-accounts/{robot}", admins, ""},
	{"POST W/service-accounts/{robot}/delete", admins, ""},
	{"POST AW/service-accounts/{robot}/tokens", admins, `{"name": "{new}"}`},
	{"POST W/service-accounts/{robot}/tokens", admins, "name={new}&days=1"},
	{"DELETE AW/service-accounts/{ci}/tokens/{ci-token}", admins, ""},
	{"POST W/service-accounts/{ci}/tokens/{ci-token}/revoke", admins, ""},

	{"GET A/pools", accountAdmins, ""},
	{"PATCH A/pools/{pool}", accountAdmins, `{"allow_unisolated": true}`},
	{"GET A/engines", accountAdmins, ""},
	{"POST A/engines/docker/test", accountAdmins, `{"settings": {"hosts": ["unix://{folder}/none"]}}`},
	{"POST A/pools", accountAdmins, `{"name": "{new}", "engine": "docker", "settings": {"hosts": ["unix://{folder}/none"]}}`},
	{"POST A/pools/{pool}/test", accountAdmins, `{}`},
	{"DELETE A/pools/{added}", accountAdmins, ""},
	{"GET /engines", accountAdmins, ""},
	{"GET /engines/docker", accountAdmins, ""},
	{"POST /engines/docker", accountAdmins, "name={new}&settings.hosts=unix://{folder}/none"},
	{"GET /pools/{pool}/connection", accountAdmins, ""},
	{"POST /pools/{pool}/connection", accountAdmins, "action=test"},
	{"POST /pools/{added}/delete", accountAdmins, ""},
	{"POST W/pools/{pool}", accountAdmins, "allow_unisolated=true"},
	{"PATCH A/pools/{pool}/labels", accountAdmins, `{"nodes": ["{node}"], "set": {"rack": "{new}"}}`},
	{"DELETE A/pools/{pool}/nodes/{node}/suspicion", accountAdmins, ""},
	{"POST /pools/{pool}/clear", accountAdmins, "node={node}"},
	{"GET A/pools/{pool}/quotas", accountAdmins, ""},
	{"GET A/pools/{pool}", signedIn, ""},
	{"GET A/pools/{pool}/map", signedIn, ""},
	{"GET A/pools/{pool}/queue", signedIn, ""},
	{"GET A/pools/{pool}/checks", accountAdmins, ""},
	{"GET A/pools/{pool}/checks/{check}", accountAdmins, ""},
	{"GET /pools/{pool}/checks", accountAdmins, ""},
	{"POST A/pools/{pool}/checks", accountAdmins, `{}`},
	{"POST /pools/{pool}/checks", accountAdmins, ""},
	{"PUT A/pools/{pool}/check-settings", accountAdmins, `{"accelerator": "{new}"}`},
	{"GET A/pools/{pool}/maintenance", signedIn, ""},
	{"GET A/pools/{pool}/maintenance/{maintenance}", signedIn, ""},
	{"GET /pools/{pool}/maintenance", signedIn, ""},
	{"POST A/pools/{pool}/maintenance", accountAdmins, `{"kind": "cordon", "starts_at": "{next-month}"}`},
	{"POST /pools/{pool}/maintenance", accountAdmins, "kind=drain&starts_at=30d"},
	{"PATCH A/pools/{pool}/maintenance/{maintenance}", accountAdmins, `{"reason": "{new}"}`},
	{"POST /pools/{pool}/maintenance/change", accountAdmins, "id={maintenance}&new_reason={new}"},
	{"POST A/pools/{pool}/maintenance/{maintenance}/resume", accountAdmins, `{}`},
	{"POST /pools/{pool}/maintenance/{maintenance}/resume", accountAdmins, ""},
	{"GET A/gpu-hours", accountAdmins, ""},
	{"GET A/gpu-hours/export", accountAdmins, ""},
	{"GET AW/gpu-hours", members, ""},
	{"GET AW/gpu-hours/export", members, ""},
	{"GET /pools", signedIn, ""},
	{"GET /pools/{pool}", signedIn, ""},
	{"GET /pools/{pool}/queue", signedIn, ""},
	{"GET /pools/{pool}/quotas", accountAdmins, ""},
	{"POST /pools/{pool}/quotas", accountAdmins, "workspace={empty}&max_gpus=1"},
	{"POST /pools/{pool}/quotas/{empty}/delete", accountAdmins, ""},
	{"GET /pools/{pool}/settings", accountAdmins, ""},
	{"POST /pools/{pool}/settings", accountAdmins, "order=fair_share&allow_unisolated=on&domain_label={new}"},
	{"POST /pools/{pool}/labels", accountAdmins, "nodes={node}&set=rack%3D{new}"},
	{"GET /gpu-hours", accountAdmins, ""},
	{"GET /gpu-hours/export", accountAdmins, ""},
	{"GET W/gpu-hours", members, ""},
	{"GET W/gpu-hours/export", members, ""},
	{"GET AW/pools", members, ""},
	{"GET AW/quotas", members, ""},
	{"PUT A/workspaces/{empty}/quotas/{pool}", accountAdmins, `{"gpus": 0, "max_gpus": 1}`},
	{"DELETE A/workspaces/{empty}/quotas/{pool}", accountAdmins, ""},

	{"GET AW/jobs", members, ""},
	{"GET W/jobs", members, ""},
	{"GET W/jobs/new", creators, ""},
	{"POST AW/jobs", creators, waitingSpec},
	{"POST AW/jobs/dry-run", creators, waitingSpec},
	{"POST AW/jobs/convert", creators, waitingSpec},
	{"POST W/jobs/file", creators, "file_text=command%3Dtrue"},
	{"GET AW/mappings", creators, ""},
	{"GET A/mappings", accountAdmins, ""},
	{"GET /mappings", accountAdmins, ""},
	{"PUT A/mappings", accountAdmins, `{"kind": "queue", "name": "{new}", "target": "local"}`},
	{"POST /mappings", accountAdmins, "kind=queue&name={new}&target=local"},
	{"DELETE A/mappings?kind=queue&name={mapping}", accountAdmins, ""},
	{"POST /mappings/delete", accountAdmins, "kind=queue&name={mapping}"},
	{"POST W/jobs/new", creators, "name=n&command=true"},
	{"POST W/jobs/example", creators, ""},
	{"POST AW/uploads", creators, `{"files": [{"path": "folder", "kind": "folder"}]}`},
	{"POST AW/uploads/missing", creators, `{"chunks": []}`},
	{"POST AW/uploads/chunks", creators, "{tar}"},
	{"POST AW/uploads/archive", creators, "{tar}"},
	{"GET AW/templates", members, ""},
	{"POST AW/templates", creators, `{"name": "{new}", "spec": ` + waitingSpec + `}`},
	{"GET AW/templates/{template}", readJobs, ""},
	{"DELETE AW/templates/{template}", manageJobs, ""},
	{"POST W/templates/{template}/delete", manageJobs, ""},
	{"GET AJ", readJobs, ""},
	{"GET J", readJobs, ""},
	{"GET AJ/clone", readJobs, ""},
	{"POST AJ/clone", creators, ""},
	{"GET J/clone", creators, ""},
	{"GET AJ/resume", manageJobs, ""},
	{"GET J/resume", manageJobs, ""},
	{"POST AJ/resume", manageJobs, ""},
	{"POST AJ/outputs/dataset", createDatasets, `{"name": "{new}", "storage": "{granted}"}`},
	{"GET J/outputs/dataset", createDatasets, ""},
	{"POST J/outputs/dataset", createDatasets, "name={new}&storage={granted}"},
	{"PATCH AW/jobs/{queued}", manageJobs, `{"priority": 2}`},
	{"POST W/jobs/{queued}/change", manageJobs, "priority=2"},
	{"POST AW/jobs/{queued}/stop", manageJobs, ""},
	{"POST W/jobs/{queued}/stop", manageJobs, ""},
	{"POST AJ/force-end", accountAdmins, ""},
	{"POST J/force-end", accountAdmins, ""},
	{"DELETE AJ", manageJobs, ""},
	{"POST J/delete", manageJobs, ""},
	{"GET AW/arrays/{array}", readJobs, ""},
	{"POST AW/arrays/{array}/stop", manageJobs, ""},
	{"POST W/arrays/{array}/stop", manageJobs, ""},
	{"GET AJ/attempts", readJobs, ""},
	{"GET AW/jobs/{running}/stacks", readJobs, ""},
	{"GET J/stacks", readJobs, ""},
	{"POST AW/jobs/{running}/stacks", manageJobs, ""},
	{"POST W/jobs/{running}/stacks", manageJobs, ""},
	{"GET AJ/events", readJobs, ""},
	{"GET J/events", readJobs, ""},
	{"GET AJ/exec", execJobs, ""},
	{"GET AJ/port-forward?port=6006", execJobs, ""},
	{"GET AJ/metrics", readJobs, ""},
	{"GET J/metrics", readJobs, ""},
	{"GET AJ/outputs", readJobs, ""},
	{"GET J/outputs", readJobs, ""},
	{"GET AJ/outputs/file?path=file", readJobs, ""},
	{"GET J/outputs/file?path=file", readJobs, ""},
	{"GET AJ/outputs/archive", readJobs, ""},
	{"GET J/outputs/archive", readJobs, ""},
	{"GET AJ/logs", readJobs, ""},
	{"GET J/logs", readJobs, ""},
	{"GET J/logs/lines", readJobs, ""},
	{"GET AJ/logs/count", readJobs, ""},
	{"GET AJ/logs/context?at_instance=worker-0&at_line=1", readJobs, ""},
	{"GET J/logs/around?line=worker-0.1.1", readJobs, ""},
	{"GET AJ/logs/histogram", readJobs, ""},
	{"GET J/logs/histogram", readJobs, ""},
	{"GET AJ/logs/download", readJobs, ""},
	{"GET J/logs/download", readJobs, ""},
	{"GET AJ/logs/follow", readJobs, ""},
	{"GET J/logs/follow", readJobs, ""},
	{"GET AW/logs?q=line", members, ""},
	{"GET AW/logs/count?q=line", members, ""},
	{"GET W/search?q=line", members, ""},

	{"GET A/runtimes", signedIn, ""},
	{"GET A/runtimes/{runtime}", signedIn, ""},
	{"GET /runtimes", signedIn, ""},
	{"POST A/runtimes/{new}/versions", accountAdmins, `{"version": "1", "kind": "folder", "path": "/opt/{new}"}`},
	{"POST A/runtimes/{new}/archives?version=1&sha256={tar-sum}", accountAdmins, "{tar}"},
	{"POST /runtimes", accountAdmins, "name={new}&version=1&kind=folder&path=/opt/{new}"},
	{"POST A/runtimes/{runtime}/versions/1/check", accountAdmins, `{"workspace": "team"}`},
	{"GET /runtimes/{runtime}/versions/1/check", accountAdmins, ""},
	{"POST /runtimes/{runtime}/versions/1/check", accountAdmins, "workspace=team"},
	{"PUT A/runtimes/{runtime}/default", accountAdmins, `{"version": "1"}`},
	{"POST /runtimes/{runtime}/versions/1/default", accountAdmins, ""},
	{"POST A/runtimes/{runtime}/rollback", accountAdmins, ""},
	{"POST /runtimes/{runtime}/rollback", accountAdmins, ""},
	{"DELETE A/runtimes/{runtime}/versions/1", accountAdmins, ""},
	{"POST /runtimes/{runtime}/versions/1/delete", accountAdmins, ""},

	{"GET A/storage", accountAdmins, ""},
	{"GET /storage", accountAdmins, ""},
	{"GET A/storage-plan?checkpoint=200GB&within=20m", accountAdmins, ""},
	{"GET /storage-plan", accountAdmins, ""},
	{"GET /storage/{storage}", accountAdmins, ""},
	{"POST A/storage", accountAdmins, `{"name": "{new}", "kind": "host", "mount_path": "{folder}"}`},
	{"POST /storage", accountAdmins, "name={new}&kind=host&mount_path={folder}"},
	{"PATCH A/storage/{storage}", accountAdmins, `{"description": "{new}"}`},
	{"POST /storage/{storage}", accountAdmins, "mount_path={folder}"},
	{"DELETE A/storage/{storage}", accountAdmins, ""},
	{"POST /storage/{storage}/delete", accountAdmins, ""},
	{"GET AW/storage", members, ""},
	{"PUT AW/storage/{storage}", accountAdmins, `{}`},
	{"POST /storage/{storage}/grants", accountAdmins, "workspace=team"},
	{"DELETE AW/storage/{granted}", accountAdmins, ""},
	{"POST /storage/{granted}/grants/{workspace}/revoke", accountAdmins, ""},
	{"GET AW/defaults", members, ""},
	{"PATCH AW/defaults", admins, `{"pool": "local"}`},
	{"POST W/settings/defaults", admins, "visibility=private"},

	{"GET AW/assets/datasets", members, ""},
	{"GET W/assets/datasets", members, ""},
	{"POST AW/assets/datasets", createDatasets, `{"name": "{new}", "storage": "{granted}", "path": "."}`},
	{"POST W/assets/datasets", createDatasets, "name={new}&storage={granted}&path=."},
	{"GET AW/assets/datasets/{dataset}", readDatasets, ""},
	{"GET W/assets/datasets/{dataset}", readDatasets, ""},
	{"PATCH AW/assets/datasets/{dataset}", manageAssets, `{"description": "changed"}`},
	{"POST W/assets/datasets/{dataset}", manageAssets, "description=changed"},
	{"DELETE AW/assets/datasets/{dataset}", manageAssets, ""},
	{"POST W/assets/datasets/{dataset}/delete", manageAssets, ""},
	{"POST AW/assets/datasets/{dataset}/versions", manageAssets, `{"storage": "{granted}", "path": "."}`},
	{"POST W/assets/datasets/{dataset}/versions", manageAssets, "storage={granted}&path=."},

	{"GET AW/assets/images", listAssets, ""},
	{"GET W/assets/images", listAssets, ""},
	{"POST AW/assets/images", creators, `{"name": "{new}", "image": "python:3"}`},
	{"POST W/assets/images", creators, "name={new}&image=python:3"},
	{"GET AW/assets/images/{image}", readAssets, ""},
	{"GET W/assets/images/{image}", readAssets, ""},
	{"PATCH AW/assets/images/{image}", manageAssets, `{"description": "changed"}`},
	{"POST W/assets/images/{image}", manageAssets, "description=changed"},
	{"DELETE AW/assets/images/{image}", manageAssets, ""},
	{"POST W/assets/images/{image}/delete", manageAssets, ""},

	{"GET AW/assets/code", listAssets, ""},
	{"GET W/assets/code", listAssets, ""},
	{"POST AW/assets/code", creators, `{"name": "{new}", "url": "https://git.invalid/r.git"}`},
	{"POST W/assets/code", creators, "name={new}&url=https://git.invalid/r.git"},
	{"GET AW/assets/code/{source}", readAssets, ""},
	{"GET W/assets/code/{source}", readAssets, ""},
	{"PATCH AW/assets/code/{source}", manageAssets, `{"description": "changed"}`},
	{"POST W/assets/code/{source}", manageAssets, "description=changed"},
	{"DELETE AW/assets/code/{source}", manageAssets, ""},
	{"POST W/assets/code/{source}/delete", manageAssets, ""},

	{"GET AW/assets/secrets", listAssets, ""},
	{"GET W/assets/secrets", listAssets, ""},
	{"POST AW/assets/secrets", creators, `{"name": "{new}", "value": "a secret value"}`},
	{"POST W/assets/secrets", creators, "name={new}&value=a+secret+value"},
	{"GET AW/assets/secrets/{secret}", readAssets, ""},
	{"GET W/assets/secrets/{secret}", readAssets, ""},
	{"PATCH AW/assets/secrets/{secret}", manageAssets, `{"description": "changed"}`},
	{"POST W/assets/secrets/{secret}", manageAssets, "description=changed"},
	{"DELETE AW/assets/secrets/{secret}", manageAssets, ""},
	{"POST W/assets/secrets/{secret}/delete", manageAssets, ""},
}
