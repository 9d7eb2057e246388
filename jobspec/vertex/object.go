package vertex

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// field is a key and its value. It is zero if the key is absent or null.
type field struct {
	jobspec.Key
	value *jobspec.Node
}

func (f field) given() bool { return f.value != nil }

// object is a mapping whose fields are taken one by one. Those that are left are not honoured.
type object struct {
	r      *reading.Reader
	fields map[string]field
	// asked are the keys that were looked for, as hints for those that are left.
	asked []string
}

// fold makes workerPoolSpecs and worker_pool_specs the same.
func fold(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "")) }

func open(r *reading.Reader, of field) *object {
	o := &object{r: r, fields: map[string]field{}}
	if !of.given() || of.value.IsNull() {
		return o
	}
	if !of.value.IsMapping() {
		r.Refuse(of.Line, of.Name, "must be a set of keys and values")
	}
	for key, value := range of.value.Entries() {
		key.Name = jobspec.Excerpt(key.Name)
		if first := o.fields[fold(key.Name)]; first.given() {
			r.Refuse(key.Line, key.Name, "is given twice, first on line %d; if it starts another item of a list, put \"- \" before each item", first.Line)
		} else if !value.IsNull() {
			o.fields[fold(key.Name)] = field{key, value}
		}
	}
	return o
}

func (o *object) take(name string) field {
	f := o.fields[fold(name)]
	delete(o.fields, fold(name))
	o.asked = append(o.asked, name)
	return f
}

func (o *object) child(name string) *object { return open(o.r, o.take(name)) }

// setting returns a single value as its source text.
func (o *object) setting(name string) reading.Setting { return o.scalar(o.take(name)) }

func (o *object) scalar(f field) reading.Setting {
	if !f.given() {
		return reading.Setting{}
	}
	if f.value.IsList() || f.value.IsMapping() {
		o.r.Refuse(f.Line, f.Name, "must be text: put it in quotes if it has brackets or a colon")
		return reading.Setting{}
	}
	return reading.Setting{Name: f.Name, Value: f.value.Text(), Line: f.Line}
}

// on reads a switch as YAML 1.1 does, which gcloud uses.
func (o *object) on(name string) (bool, reading.Setting) {
	s := o.setting(name)
	word := strings.ToLower(s.Value)
	on := slices.Contains([]string{"true", "yes", "on"}, word)
	if s.Given() && !on && !slices.Contains([]string{"false", "no", "off"}, word) {
		o.r.RefuseValue(s, "true or false")
	}
	return on, s
}

// list returns a repeated field's items. As for gcloud, one bare value is a list of one.
func (o *object) list(name string) (items []field) {
	f := o.take(name)
	if !f.given() {
		return nil
	}
	if !f.value.IsList() {
		return []field{f}
	}
	for _, item := range f.value.Items() {
		items = append(items, field{jobspec.Key{Name: f.Name, Line: item.Line()}, item})
	}
	return items
}

func (o *object) settings(name string) (list []reading.Setting) {
	for _, item := range o.list(name) {
		list = append(list, o.scalar(item))
	}
	return list
}

var advice = map[string]string{
	"serviceaccount": "give the job credentials as secrets", "tensorboard": "metrics are read from the job's lines; `trainyard job port-forward` reaches a TensorBoard",
	"nfsmounts": "register the export as storage, and add a dataset", "lustremounts": "register the file system as storage, and add a dataset",
	"enablewebaccess": "`trainyard job exec` opens a shell in any job", "enabledashboardaccess": "`trainyard job port-forward` reaches any job's ports",
	"persistentresourceid": "--pool chooses the pool", "maxwaitduration": "the job waits until there is room",
	"bootdisktype": "an instance uses its node's disk", "bootdisksizegb": "an instance uses its node's disk",
}

// meaningless are Vertex AI's other fields.
const meaningless = "network reservedipranges pscinterfaceconfig protectedartifactlocationid experiment experimentrun models encryptionspec " +
	"reservationaffinity gpupartitionsize tputopology maxtrialcount paralleltrialcount maxfailedtrialcount trainingtaskdefinition " +
	"inputdataconfig modeltoupload name state createtime starttime endtime updatetime"

// close names each field that was not taken.
func (o *object) close() {
	for _, key := range slices.Sorted(maps.Keys(o.fields)) {
		f, why := o.fields[key], advice[key]
		switch {
		case strings.HasPrefix(key, "enable") && strings.EqualFold(f.value.Text(), "false"):
			continue
		case why != "":
		case slices.Contains(strings.Fields(meaningless), key):
			why = "it has no meaning here"
		default:
			why = "Vertex AI has no such field in this place"
			if nearest := jobspec.Nearest(f.Name, o.asked); nearest != "" {
				why += "; did you mean " + nearest + "?"
			}
		}
		o.r.Warn(f.Line, "%s is ignored: %s", f.Name, why)
	}
}

// plain returns a value for encoding/json. Only the fields that Vertex AI has
// as numbers and switches become such: arguments stay text.
func plain(key string, n *jobspec.Node) any {
	switch key = fold(key); {
	case n.IsList():
		items := []any{}
		for _, item := range n.Items() {
			items = append(items, plain(key, item))
		}
		return items
	case n.IsMapping():
		fields := map[string]any{}
		for name, value := range n.Entries() {
			if !value.IsNull() {
				fields[name.Name] = plain(name.Name, value)
			}
		}
		return fields
	}
	if number, err := strconv.Atoi(n.Text()); err == nil && (strings.HasSuffix(key, "count") || strings.HasSuffix(key, "sizegb")) {
		return number
	}
	if on, err := strconv.ParseBool(n.Text()); err == nil && (strings.HasPrefix(key, "enable") || strings.HasPrefix(key, "disable") || strings.HasPrefix(key, "restart")) {
		return on
	}
	return n.Text()
}

func asJSON(value any, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // plain's values cannot fail
	return strings.TrimSpace(text.String())
}
