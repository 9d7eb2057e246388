package spreadsheet

import "testing"

func TestText(t *testing.T) {
	for _, text := range []string{"=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "\r\n =1", "\ufeff=1", "＝1", "'quoted", "007", "1e5", "3-4", "TRUE"} {
		if got := Text(text); got != "'"+text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{"", " ", "vision", "a=b", "3d-models", "e1", "研究"} {
		if got := Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
