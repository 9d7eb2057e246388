package send

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
)

// maxLineRunes keeps the few lines of a message under Slack's 3,000 characters a block.
const maxLineRunes = 600

// maxBlockBytes cuts what escaping has made too long for a block, which Slack would refuse whole.
const maxBlockBytes = 3000

// Line makes anyone's text one bounded line that reads from left to right.
func Line(text string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " "))
	if len(runes) > maxLineRunes {
		return string(runes[:maxLineRunes-1]) + "…"
	}
	return string(runes)
}

// details returns what a person reads below the summary.
func details(n client.Notification) (lines []string) {
	add := func(label, text string) {
		if text = Line(text); text != "" {
			lines = append(lines, label+text)
		}
	}
	add("", n.Message)
	if v := n.Verdict; v != nil {
		add("Cause: ", strings.ReplaceAll(v.Cause, "_", " "))
		if v.Node != "" && v.Instance != "" {
			add("Instance: ", v.Instance+" on "+v.Node)
		} else {
			add("Instance: ", v.Instance)
		}
		if !strings.Contains(n.Message, v.Text) {
			add("Line: ", v.Text)
		}
		add("What to try: ", v.Advice)
	}
	if n.Array != nil && n.Event != client.NotifyArrayEnded {
		add("", "The job is one of an array. This is not sent again for the others.")
	}
	return lines
}

func (w Webhook) body(n client.Notification) ([]byte, error) {
	if !w.Slack {
		return json.Marshal(n)
	}
	type object = map[string]any
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// Users' text goes only where Slack reads no markup, links or mentions.
	plain := func(text string) object {
		return object{"type": "section", "text": object{"type": "plain_text", "text": prose.Abridge(escape(text), maxBlockBytes), "emoji": false}}
	}
	blocks := []object{plain(Line(n.Summary))}
	if lines := details(n); len(lines) > 0 {
		blocks = append(blocks, plain(strings.Join(lines, "\n")))
	}
	links := "<" + escape(n.URL) + "|Open in Trainyard>"
	if n.LineURL != "" {
		links += " · <" + escape(n.LineURL) + "|The line in the logs>"
	}
	blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": links}})
	return json.Marshal(object{"text": escape(Line(n.Summary)), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}
