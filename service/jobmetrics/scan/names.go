package scan

import "strings"

const (
	// maxNameBytes has room for Megatron's "throughput per GPU (TFLOP/s/GPU)" and its like.
	maxNameBytes = 48
	maxNameWords = 5
)

// nameBefore returns the name of the number that follows a text, or "".
func nameBefore(text string) (name string, marked bool) {
	for _, wrapper := range [...]string{"tensor(", "Array(", "np.float32(", "np.float64(", "[", "'", `"`} {
		text = strings.TrimSuffix(text, wrapper)
	}
	spaced := strings.HasSuffix(text, " ")
	text = strings.TrimRight(text, " \t")
	colon := strings.HasSuffix(text, ":")
	if marked = colon || strings.HasSuffix(text, "="); marked {
		text = strings.TrimRight(text[:len(text)-1], " ")
	}
	text = strings.TrimSuffix(text, " is")
	if text == "" {
		return "", false
	}
	if quote := text[len(text)-1]; marked && (quote == '"' || quote == '\'') {
		text = text[:len(text)-1]
		return tidy(text[strings.LastIndexByte(text, quote)+1:]), true
	}
	if bar := strings.LastIndexByte(text, '|'); colon && bar >= 0 && !strings.ContainsAny(text[bar:], digits) {
		if field := tidy(text[bar+1:]); field != "" {
			return field, true
		}
	}
	rest, word := lastWord(text)
	if before, ok := strings.CutSuffix(rest, " "); ok {
		if _, first := lastWord(before); isQualifier(strings.ToLower(first)) {
			word = first + " " + word
		}
	}
	// A colon with no space is also that of cuda:0 and train.py:12.
	return tidy(word), marked && (spaced || !colon)
}

func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || strings.IndexByte("_/@.-", c) >= 0 }

func lastWord(text string) (rest, word string) {
	at := len(text)
	for at > 0 && isNameByte(text[at-1]) {
		at--
	}
	return text[:at], text[at:]
}

// tidy returns a name as it is stored, or "" if it is none.
func tidy(text string) string {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > maxNameBytes || !isLetter(text[0]) || strings.Count(text, " ") >= maxNameWords {
		return ""
	}
	for i := range len(text) {
		if c := text[i]; !isNameByte(c) && c != ' ' && c != '(' && c != ')' {
			return ""
		}
	}
	if strings.ContainsAny(text, " ()") {
		text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '(' || r == ')' }), "_")
	}
	return strings.ToLower(text)
}

// isQualifier reports whether a word belongs to the name that follows it.
func isQualifier(word string) bool {
	switch word {
	case "train", "training", "val", "valid", "validation", "eval", "test", "lm", "learning", "grad", "gradient", "global",
		"avg", "average", "mean", "total", "best", "final", "loss", "packet", "max", "min":
		return true
	}
	return false
}

// stepNames ranks the names of a step, of which the highest in a line counts. Other names get 0.
func stepNames(name string) int {
	switch name {
	case "global_step", "train/global_step", "trainer/global_step", "num_updates":
		return 3
	case "step", "iter", "iteration", "it", "train_step", "training_step", "train/step", "train_iter", "update":
		return 2
	case "batch", "batch_idx", "train_batch":
		return 1
	}
	return 0
}

type kind int

const (
	noise kind = iota
	// other counts only beside a step or a result.
	other
	// gauge is a usual name that is also printed as a setting.
	gauge
	// result marks its line as a report on training.
	result
)

func kindOf(name string) kind {
	found := other
	if strings.Contains(name, ".") {
		found = noise
	}
	for _, phrase := range [...]string{"learning_rate", "loss_scale", "/s", "per_sec", "time_per", "step_time", "iter_time"} {
		if at := strings.Index(name, phrase); at >= 0 && (phrase != "/s" || strings.HasSuffix(name, "/s") || strings.HasSuffix(name, "/sec")) {
			return gauge
		}
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune("_/@.-", r) }) {
		switch strings.TrimRight(word, digits) {
		case "id", "pid", "rank", "port", "addr", "address", "host", "seed", "version", "time", "timestamp", "ts", "date", "eta", "elapsed",
			"runtime", "timeout", "size", "packet", "weight", "decay", "coef", "max", "min", "interval", "steps", "epochs", "py", "threshold":
			return noise
		case "loss", "acc", "accuracy", "ppl", "perplexity", "reward", "nll", "bleu", "wer", "auc", "mse", "mae", "rmse", "miou", "psnr":
			found = result
		case "lr", "norm", "gnorm", "throughput", "tflops", "mfu", "kl", "entropy":
			found = max(found, gauge)
		}
	}
	return found
}
