package compat

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trainyard/trainyard/jobspec"
)

// Both workload managers give a job its submitter's variables. Here a job's variables are stored
// with it, and it may run on another machine, so some stay behind.

const (
	// ofThisMachine describe this machine, this session or an enclosing job. The job has its own.
	ofThisMachine = `^(_|_[A-Z_].*|PATH|LD_.*|DYLD_.*|HOME|USER|LOGNAME|SHELL|SHLVL|SHELLOPTS|BASHOPTS|ENV|BASH_.*|PS[0-4]|PROMPT_COMMAND|HIST(SIZE|FILE|FILESIZE|CONTROL)|` +
		`PWD|OLDPWD|TMP|TEMP|TMPDIR|HOST|HOSTNAME|HOSTTYPE|MAIL|MANPATH|INFOPATH|TERM|TERM_.*|COLORTERM|LS_COLORS|LINES|COLUMNS|LESS(OPEN|CLOSE)?|LANG|LANGUAGE|LC_.*|` +
		`DISPLAY|WAYLAND_.*|XAUTHORITY|XDG_.*|DBUS_.*|SSH_.*|GPG_.*|KRB5.*|SUDO_.*|TMUX.*|STY|VSCODE_.*|GIT_ASKPASS|` +
		`CONDA_.*|MAMBA_.*|VIRTUAL_ENV.*|PYTHONHOME|PYENV_.*|LMOD_.*|MODULE(PATH|S).*|LOADEDMODULES|CUDA_(HOME|PATH)|[A-Z]+_VISIBLE_DEVICES|` +
		`TRAINYARD_.*|SLURMD?_.*|SBATCH_.*|SQUEUE_.*|LS[BF]_.*|LS_(SUBCWD|JOBPID))$`
	// ofAJob are the user's own choice, unless the command is called inside a job.
	ofAJob = `^(PET_.*|PMIX?_.*|OMPI_.*|MASTER_(ADDR|PORT)|(LOCAL_|NODE_)?RANK|WORLD_SIZE|NPROC_PER_NODE)$`
	// credentialName spares MAX_TOKENS and TOKENIZERS_PARALLELISM.
	credentialName = `(?i)(TOKEN|KEY|AUTH|PASS|PWD|COOKIE|_PAT|_DSN)(_|\d*$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|AUTHORIZATION|CONNECTION_STRING`
	// credentialValue is a password in a URL, a private key, a JWT, or a well-known service's token.
	credentialValue = `://[^/\s]*:[^/\s]*@|PRIVATE KEY|\beyJ[\w-]{8,}\.|\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA)[\w-]{16,}`
)

// environment is the submitter's.
type environment struct {
	variables map[string]string
	// tokens sign the user in to Trainyard.
	tokens []string
	// credentials and unfit are the names that inherit has kept back.
	credentials, unfit []string
	// used says that a value of the shell's has gone into the job.
	used bool
}

func newEnvironment(pairs, tokens []string) *environment {
	e := &environment{variables: map[string]string{}, tokens: tokens}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		e.variables[name] = value
	}
	return e
}

func (e *environment) holdsToken(text string) bool {
	return slices.ContainsFunc(e.tokens, func(token string) bool { return strings.Contains(text, token) })
}

// lookUp gives a variable that the script or the call names, whatever it looks like.
func (e *environment) lookUp(name string) (string, bool) {
	value, set := e.variables[name]
	e.used = e.used || set
	return value, set
}

func (e *environment) inherit(except []string) map[string]string {
	local, secretName, secretValue := regexp.MustCompile(ofThisMachine), regexp.MustCompile(credentialName), regexp.MustCompile(credentialValue)
	valid := regexp.MustCompile(`^[A-Za-z_]\w*$`)
	if e.variables["TRAINYARD_JOB_ID"] != "" {
		local = regexp.MustCompile(ofThisMachine + "|" + ofAJob)
	}
	passed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		switch value := e.variables[name]; {
		case slices.Contains(except, name) || local.MatchString(name):
		case e.holdsToken(value) || secretName.MatchString(name) || secretValue.MatchString(value):
			e.credentials = append(e.credentials, name)
		case !valid.MatchString(name) || len(name) > jobspec.MaxNameLength || !utf8.ValidString(value) || len(name)+len(value) >= jobspec.MaxArgBytes:
			e.unfit = append(e.unfit, name)
		default:
			passed[name], e.used = value, true
		}
	}
	return passed
}

// guard refuses a job that would carry the user's token, and keeps one with the shell's variables private.
func (e *environment) guard(spec *jobspec.Spec) error {
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		if e.holdsToken(spec.Env[name]) {
			return fmt.Errorf("%s holds your Trainyard token, which is never passed on: leave it out, and give the job a service account's token as a secret", name)
		}
	}
	if e.used {
		spec.Visibility = jobspec.Private
	}
	return nil
}

func (e *environment) warnings() (warnings []string) {
	if len(e.credentials) > 0 {
		warnings = append(warnings, "not passed on, since they look like credentials: "+strings.Join(e.credentials, ", ")+
			". Keep one that jobs need with `trainyard secret` and `trainyard workspace defaults --secrets`")
	}
	if len(e.unfit) > 0 {
		warnings = append(warnings, "not passed on, for their names, their length or bytes that are not UTF-8: "+strings.Join(e.unfit, ", "))
	}
	return warnings
}

// sbatchVariables returns the options that SBATCH_* variables stand for. They beat the script's, and the call's beat them.
func sbatchVariables() (args []string) {
	renamed := map[string]string{"TIMELIMIT": "time", "MEM_PER_NODE": "mem", "ARRAY_INX": "array"}
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(pair, "=")
		name, isOption := strings.CutPrefix(name, "SBATCH_")
		if !isOption || value == "" {
			continue
		}
		if renamed[name] != "" {
			name = renamed[name]
		}
		args = append(args, "--"+strings.ReplaceAll(strings.ToLower(name), "_", "-")+"="+value)
	}
	return args
}
