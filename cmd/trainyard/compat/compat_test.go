package compat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli/folder"
	"github.com/trainyard/trainyard/jobspec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The layouts, values and refusals are what Slurm 22.05 printed for such jobs.
func TestSqueue(t *testing.T) {
	busy(t).expect(map[string]reply{
		"squeue -u root": {stdout: `
             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)
                 2       gpu averyver     root PD       0:00      1 (Dependency)
         3_[2-5%1]       gpu  long.sh     root PD       0:00      2 (JobArrayTaskLimit)
                 1       gpu  long.sh     root  R       0:11      1 n1
               3_1       gpu  long.sh     root  R       0:11      2 n[1-2]
`},
		"squeue -l -j 2": {stdout: `
Fri Dec 25 09:40:11 2026
             JOBID PARTITION     NAME     USER    STATE       TIME TIME_LIMI  NODES NODELIST(REASON)
                 2       gpu averyver     root  PENDING       0:00   1:30:00      1 (Dependency)
`},
		"squeue --start -h -j2": {stdout: "                 2       gpu averyver     root PD                 N/A      1 (null)               (Dependency)\n"},
		"squeue -h -j 3 -o %i|%F|%K|%t|%r|%l|%L|%M|%S|%e|%V|%C|%D|%b|%m|%N|%B|%a": {stdout: `
3_[2-5%1]|3|2-5%1|PD|JobArrayTaskLimit|1-02:00:00|1-02:00:00|0:00|N/A|N/A|2026-12-25T09:39:58|2|2|gres:gpu:2|2G||n/a|(null)
3_1|3|1|R|None|1-02:00:00|1-01:59:49|0:11|2026-12-25T09:40:00|2026-12-26T11:40:00|2026-12-25T09:39:58|2|2|gres:gpu:2|2G|n[1-2]|n1|(null)
`},
		"squeue -j 1 -O jobid,state:.12,name:5": {stdout: "JOBID                      STATENAME \n1                        RUNNINGlong.\n"},
		"squeue -j 2 -o %5i|%.5i|%3j":           {stdout: "JOBID|JOBID|NAM\n2    |    2|ave\n"},
		"squeue -h -j 3_[2,4],1 -r -o %i":       {stdout: "3_2\n3_4\n1\n"},
		"squeue -h -t running -o %i~%u":         {stdout: "1 root\n3_1 root\n9 bob\n"},
		"squeue -h -j 8":                        {},
		"squeue -h -j 8 -t all -o %T~%R":        {stdout: "FAILED (NonZeroExitCode)\n"},
		"squeue -h --me -t F -n wrap -o %i":     {stdout: "8\n"},
		"squeue -h -j 999,998":                  {},
		"squeue -j 999":                         {status: 1, stderr: "slurm_load_jobs error: Invalid job id specified\n"},
		"squeue -j abc":                         {status: 1, stderr: "squeue: error: Invalid job id: abc\n"},
		"squeue -j ":                            {status: 1, stderr: "Invalid job id"},
		"squeue -t nope":                        {status: 1, stderr: "squeue: error: Invalid job state specified: nope\n"},
		"squeue --sort=i":                       {status: 1, stderr: "--sort"},
		"squeue -o %i%E":                        {status: 1, stderr: "the field %E is not supported"},
	})
}

func TestLSFLists(t *testing.T) {
	const header = "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME\n"
	busy(t).expect(map[string]reply{
		"bjobs 2 3[1]": {stdout: header + `2       root    PEND  gpu        login                   *ylongname Dec 25 09:39
3       root    RUN   gpu        login       n1          long.sh[1] Dec 25 09:39
                                             n2
`},
		"bjobs -wp -J avery*":                                    {stdout: header + "2       root    PEND  gpu        login       -           averyverylongname Dec 25 09:39\n The job needs job 1 to succeed;\n"},
		"bjobs -noheader -o stat 8":                              {stdout: "EXIT\n"},
		"bjobs -r -u all -o id:3~user:-5~jobindex~delimiter=','": {stdout: "JOB, USER,JOBINDEX\n1  , root,0\n3  , root,1\n9  ,  bob,0\n"},
		"bjobs -a -J wrap -noheader -o jobid~exit_code":          {stdout: "8 3\n"},
		"bjobs -json -o stat 8":                                  {stdout: "{\n  \"COMMAND\": \"bjobs\",\n  \"JOBS\": 1,\n  \"RECORDS\": [\n    {\n      \"STAT\": \"EXIT\"\n    }\n  ]\n}\n"},
		"bjobs -l 8": {stdout: `

Job <8>, Job Name <wrap>, User <root>, Project <default>, Status <EXIT>, Queue <gpu>, Command <sleep 200>
Fri Dec 25 09:39:58: Submitted from host <login>, CWD <>, 1 Task(s);
Fri Dec 25 09:40:00: Started on <n1>;
Fri Dec 25 09:40:00: Exited with exit code 3.
`},
		"bjobs -noheader -o stat 1 9999": {255, "RUN\n", "Job <9999> is not found\n"},
		"bjobs -J wrap":                  {status: 254, stderr: "Job <wrap> is not found\n"},
		"bjobs -u nobody":                {status: 254, stderr: "No unfinished job found\n"},
		"bjobs abc":                      {status: 255, stderr: "abc: Illegal job ID.\n"},
		"bjobs -o swap":                  {status: 99, stderr: "<SWAP> in the format string is not a valid field name."},
		"bjobs -sla x":                   {status: 255, stderr: "-sla is not supported"},
		"bpeek 2":                        {status: 255, stderr: "Job <2> : Not yet started."},
		"bqueues normal":                 {stdout: "QUEUE_NAME      PRIO STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN  SUSP\nnormal            -  Open:Active       -    -    -    -    23    17     6     0\n"},
		"bqueues nope":                   {status: 255, stderr: "nope: No such queue"},
	})
}

func TestOnlyTheNamedJobsAreStopped(t *testing.T) {
	f := busy(t)
	for call, want := range map[string]struct {
		reply
		stopped []int64
	}{
		"scancel 1 3_[2-3]":    {stopped: []int64{5, 4, 1}},
		"scancel -n long.sh":   {stopped: []int64{7, 6, 5, 4, 3, 1}},
		"scancel -u bob":       {stopped: []int64{9}},
		"scancel -t PENDING 3": {stopped: []int64{7, 6, 5, 4}},
		"scancel 999":          {},
		"scancel 8":            {},
		"scancel -n ":          {},
		"scancel ":             {reply: reply{status: 1, stderr: "Invalid job id"}},
		"scancel":              {reply: reply{status: 1, stderr: "scancel: error: No job identification provided\n"}},
		"scancel -s USR1 1":    {reply: reply{status: 1, stderr: "--signal=USR1 is not supported"}},
		"bkill 3":              {reply{stdout: "Job <3> is being terminated\n"}, []int64{7, 6, 5, 4, 3}},
		"bkill 8 1 9999":       {reply{255, "Job <1> is being terminated\n", "Job <8>: Job has already finished\nJob <9999>: No matching job found\n"}, []int64{1}},
		"bkill -J avery* 0":    {reply{stdout: "Job <2> is being terminated\n"}, []int64{2}},
		"bkill -u all":         {reply{stdout: "Job <9> is being terminated\n"}, []int64{9}},
		"bkill -J nope":        {reply: reply{status: 255, stderr: "Job <nope> is not found"}},
		"bkill -s STOP 1":      {reply: reply{status: 255, stderr: "-s STOP is not supported"}},
		"bkill":                {reply: reply{status: 255, stderr: "must be specified"}},
	} {
		f.stopped = nil
		if f.expect(map[string]reply{call: want.reply}); !slices.Equal(f.stopped, want.stopped) {
			t.Errorf("%s stopped %v, want %v", call, f.stopped, want.stopped)
		}
	}
	if f.call("", "bkill", "0"); !slices.Equal(f.stopped[max(0, len(f.stopped)-7):], []int64{7, 6, 5, 4, 3, 2, 1}) {
		t.Errorf("bkill 0 stopped %v", f.stopped)
	}
}

func TestSubmits(t *testing.T) {
	f := newFake(t)
	must(t, os.WriteFile("job.sh", []byte("#!/bin/bash\n#SBATCH -t 5 -J inside --parsable\n#BSUB -n 2\necho \"$@\"\n"), 0o644))
	t.Setenv("SBATCH_TIMELIMIT", "7")
	t.Setenv("SBATCH_JOB_NAME", "variable")
	spec, got := f.submit("", "sbatch", "-Jcall", "--hold", "job.sh", "-t", "a b")
	if got.stdout != "1\n" || spec.Name != "call" || spec.MaxDuration != jobspec.Duration(7*time.Minute) || !slices.Equal(spec.Batch.Args, []string{"-t", "a b"}) ||
		!strings.Contains(got.stderr, "--hold is ignored") || !spec.Batch.InPlace || f.watchers > 0 {
		t.Errorf("got %+v of %+v", got, spec)
	}
	t.Setenv("SBATCH_JOB_NAME", "")
	if spec, got = f.submit("", "sbatch", "--wrap", "exit 3"); got.stdout != "Submitted batch job 2\n" || spec.Name != "wrap" || strings.Contains(got.stderr, "wrap") {
		t.Errorf("got %+v of %+v", got, spec)
	}
	if spec, got = f.submit("#BSUB -q normal\n./train a/b\n", "bsub"); got.stdout != "Job <3> is submitted to queue <normal>.\n" || spec.Name != "./train a/b" {
		t.Errorf("got %+v of %+v", got, spec)
	}
	spec, got = f.submit("", "bsub", "-n", "2", "job.sh", "it's one", "in.$LSB_JOBINDEX", "-n")
	if got.stdout != "Job <4> is submitted to default queue <gpu>.\n" || spec.Command != `job.sh 'it'\''s one' in.$LSB_JOBINDEX -n`+"\n" || !strings.Contains(got.stderr, "`bsub < job.sh`") {
		t.Errorf("got %+v of %+v", got, spec)
	}
	f.expect(map[string]reply{
		"sbatch nope.sh":                {status: 1, stderr: "sbatch: error: Unable to open file nope.sh\n"},
		"sbatch":                        {status: 1, stderr: "sbatch: error: Batch script is empty!\n"},
		"sbatch -Z job.sh":              {status: 255, stderr: "-Z"},
		"sbatch --wrap true job.sh":     {status: 1, stderr: "not permitted with --wrap"},
		"sbatch -t soon job.sh":         {status: 1, stderr: "--time"},
		"sbatch --test-only --wrap pwd": {stderr: "would start now"},
		"bsub":                          {status: 255, stderr: "No command is specified. Job not submitted.\n"},
		"bsub -W xx true":               {status: 255, stderr: "Job not submitted.\n"},
		"bsub -Is bash":                 {status: 255, stderr: "-Is is not supported"},
	})
	if len(f.jobs) != 4 {
		t.Errorf("there are %d jobs", len(f.jobs))
	}
}

func TestWhichVariablesTravel(t *testing.T) {
	f := newFake(t)
	variables := map[string]string{
		"LR": "0.1", "PATH": "/mine", "MAX_TOKENS": "9", "TOKENIZERS_PARALLELISM": "false", "HF_TOKEN": "x", "AWS_SECRET_ACCESS_KEY": "x", "DB": "postgres://a:b@c/d",
		"HEADER": "Bearer " + testToken, "SSH_AUTH_SOCK": "/x", "SLURM_JOB_ID": "1", "BASH_FUNC_f%%": "() { :; }", "LATIN": "\xff", "TRAINYARD_TOKEN": testToken,
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	for call, want := range map[string]string{
		"sbatch --wrap=true":                       "LR MAX_TOKENS TOKENIZERS_PARALLELISM",
		"sbatch --export=ALL,HF_TOKEN --wrap=true": "HF_TOKEN LR MAX_TOKENS TOKENIZERS_PARALLELISM",
		"sbatch --export=LR --wrap=true":           "LR",
		"sbatch --export=NONE --wrap=true":         "",
		"bsub true":                                "LR MAX_TOKENS TOKENIZERS_PARALLELISM",
		"bsub -env all,~LR true":                   "MAX_TOKENS TOKENIZERS_PARALLELISM",
		"bsub -L /bin/bash true":                   "",
	} {
		spec, got := f.submit("", strings.Fields(call)...)
		var passed []string
		for name, value := range variables {
			if spec.Env[name] == value {
				passed = append(passed, name)
			}
		}
		if slices.Sort(passed); strings.Join(passed, " ") != want || (spec.Visibility == jobspec.Private) != (want != "") {
			t.Errorf("%s passed %v as %q, want %s", call, passed, spec.Visibility, want)
		}
		if strings.Contains(want, "MAX") && (!strings.Contains(got.stderr, "AWS_SECRET_ACCESS_KEY, ") || !strings.Contains(got.stderr, "LATIN")) {
			t.Errorf("%s said %q", call, got.stderr)
		}
	}
	if spec, _ := f.submit("", "sbatch", "--export=LR=2,ALL", "--wrap=true"); spec.Env["LR"] != "2" {
		t.Errorf("LR is %q", spec.Env["LR"])
	}
	refused := reply{status: 1, stderr: "holds your Trainyard token"}
	f.expect(map[string]reply{"sbatch --export=TRAINYARD_TOKEN --wrap=true": refused, "sbatch --export=T=" + testToken + " --wrap=true": refused})
}

func TestAnOutputFileArrivesOnceAndBeforeTheEndIsTold(t *testing.T) {
	f := newFake(t)
	f.sharing = ""
	f.submit("", "bsub", "-o", "logs/%J.out", "true")
	if f.call("", "bjobs"); f.watchers != 1 || f.outputs != 0 {
		t.Fatalf("%d watchers, and %d files of a job that waits", f.watchers, f.outputs)
	}
	f.jobs[0].State, f.jobs[0].StartedAt = client.Succeeded, &testNow
	f.jobs[0].Spec.Batch.Output = "chosen-by-the-server"
	for range 2 {
		f.expect(map[string]reply{"bjobs -noheader -o stat 1": {stdout: "DONE\n"}})
		if text, err := os.ReadFile("logs/1.out"); string(text) != "\"1\"\n" {
			t.Errorf("the file has %q, %v", text, err)
		}
	}
}

func TestLinksReplaceAndHideNothingUnasked(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	self, real := filepath.Join(elsewhere, "trainyard"), filepath.Join(elsewhere, "squeue")
	must(t, os.WriteFile(self, nil, 0o755))
	must(t, os.WriteFile(real, []byte("real"), 0o755))
	t.Setenv("PATH", dir+":"+elsewhere)
	for folder, shadow := range map[string]bool{dir: false, elsewhere: true} {
		if err := installLinks(self, folder, names, shadow); err == nil || !strings.Contains(err.Error(), real) || isOurLink(self, filepath.Join(folder, "bsub")) {
			t.Errorf("in %s: %v", folder, err)
		}
	}
	for range 2 {
		must(t, installLinks(self, dir, names, true))
	}
	link := filepath.Join(dir, "squeue")
	if !folder.Same(link, self) {
		t.Error("there is no link")
	}
	for _, folder := range []string{dir, elsewhere} {
		cmd := Command()
		cmd.SetArgs([]string{"uninstall", folder})
		must(t, cmd.Execute())
	}
	if folder.Same(link, self) {
		t.Error("the link is still there")
	}
	if text, _ := os.ReadFile(real); string(text) != "real" {
		t.Errorf("the real command is %q", text)
	}
}
