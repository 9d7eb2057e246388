package verdict

import (
	"strings"
	"testing"
	"time"
)

func TestACrashBelowAShellIsACrash(t *testing.T) {
	echo := Failure{Instance: "worker-0", Code: 1, Time: time.Unix(1, 0)}
	v := Diagnose([]Failure{echo, {Instance: "worker-1", Code: 139, Time: time.Unix(2, 0)}})
	if v.Cause != Crash || v.Instance != "worker-1" || !strings.Contains(v.Message, "code 139") || !strings.Contains(v.Message, "SIGSEGV") {
		t.Errorf("got %+v", v)
	}
	// 141 is a broken pipe, which a retry does not mend.
	if v := Diagnose([]Failure{{Instance: "worker-0", Code: 141}}); v.Cause != UserError {
		t.Errorf("got %+v", v)
	}
}
