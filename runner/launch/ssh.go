package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const sshSyntax syntax = `4 6 A a C f G g K k M N n q s T t V v X x Y y B= b= c= D= E= e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w=`

// ssh reaches the job's own hosts through their runners, and leaves any other to the real program.
func (g *Gang) ssh(args []string) (int, error) { return g.remoteShell(args, nil) }

func (g *Gang) remoteShell(args []string, extra func(node int) variables) (int, error) {
	before, err := sshSyntax.parse(args)
	if err != nil || len(before.rest) == 0 || before.has("G") {
		return become("ssh", args)
	}
	host := before.rest[0][strings.LastIndex(before.rest[0], "@")+1:]
	node := g.find(host)
	// With a port, the name means some server that listens there.
	if ownServer := before.has("p") && (host == "localhost" || host == "127.0.0.1"); node < 0 || ownServer {
		if realProgram("ssh") == "" {
			_, err := g.findAll([]string{host})
			return codeLost, fmt.Errorf("%w; and no real ssh is installed", cmp.Or(err, errors.New("a port was named")))
		}
		return become("ssh", args)
	}
	after, err := sshSyntax.parse(before.rest[1:])
	if err != nil {
		return codeLost, err
	}
	has := func(name string) bool { return before.has(name) || after.has(name) }
	if slices.ContainsFunc([]string{"L", "R", "D", "W", "N", "f", "s"}, has) {
		return codeLost, errors.New("to the job's own hosts, ssh only runs a command; connect to their ports directly, and use & in place of -f")
	}
	r := rank{node: node, args: inShell(after.rest)}
	if extra != nil {
		r.env = extra(node)
	}
	if !has("n") {
		r.input = os.Stdin
	}
	return g.run(step{ranks: []rank{r}, likeRsh: true}), nil
}

const pdshSyntax syntax = `w= x= S N k b d f= l= t= u= R=`

func (g *Gang) pdsh(args []string) (int, error) {
	o, err := pdshSyntax.parse(args)
	if err != nil || !o.has("w") || len(o.rest) == 0 {
		return 1, cmp.Or(err, errors.New("call it as pdsh -w HOSTS COMMAND"))
	}
	list := strings.TrimPrefix(strings.Join(o.values["w"], ","), "ssh:")
	if file, named := strings.CutPrefix(list, "^"); named {
		text, err := os.ReadFile(file)
		if err != nil {
			return 1, err
		}
		list = string(text)
	}
	hosts, err := expandHosts(list)
	excluded, excludeErr := expandHosts(o.get("x"))
	if err = cmp.Or(err, excludeErr); err != nil {
		return 1, err
	}
	nodes, err := g.findAll(slices.DeleteFunc(hosts, func(host string) bool { return slices.Contains(excluded, host) }))
	if err != nil && realProgram("pdsh") != "" {
		return become("pdsh", args)
	} else if err != nil {
		return 1, err
	}
	// DeepSpeed, whose call this is, would wait for ever on the peers of a node that has failed.
	s := step{likeRsh: true, together: o.has("k") || slices.Contains(o.rest, "deepspeed.launcher.launch")}
	for number, node := range nodes {
		host := g.Nodes[node].Host
		fill := strings.NewReplacer("%h", host, "%n", strconv.Itoa(number), "%u", os.Getenv("USER"), "%%", "%")
		r := rank{node: node, args: inShell(each(o.rest, fill.Replace))}
		if !o.has("N") && logStream(os.Stdout.Stat()) == nil {
			r.label = host + ": "
		}
		s.ranks = append(s.ranks, r)
	}
	if code := g.run(s); o.has("S") || o.has("k") {
		return code, nil
	}
	return 0, nil
}
