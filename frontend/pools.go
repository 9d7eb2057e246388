package frontend

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service/pools"
)

// tones is how many colours pools.css has for jobs and for a chart's series.
const tones = 6

func poolPath(name string) string { return "/pools/" + url.PathEscape(name) }

type poolsView struct {
	frame
	Pools []client.Pool
}

func (c *console) showPools(v *visit) error {
	list, err := c.Pools.Visible(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.show("pools", poolsView{v.frame("Pools", "pools"), list.Pools})
}

// poolFrame surrounds the tabs of the pool in the path.
type poolFrame struct {
	frame
	Pool client.Pool
	Path string
	Tab  string
}

func (v *visit) poolFrame(tab string) (poolFrame, error) {
	pool, err := v.console.Pools.Get(v.ctx, v.caller, v.r.PathValue("pool"))
	return poolFrame{v.frame("Pool "+pool.Name, "pools"), pool, poolPath(pool.Name), tab}, err
}

// JobPath is the page of a job that is not hidden.
func (poolFrame) JobPath(job client.PoolJob) string { return jobPathByID(job.Workspace, job.ID) }

// poolPager leads through a pool's nodes or queue.
type poolPager struct {
	First, Last, Total int
	Previous, Next     string
}

func (v *visit) poolPage() client.PoolPage {
	offset, _ := strconv.Atoi(v.r.URL.Query().Get("offset"))
	return client.PoolPage{Offset: offset}
}

func (v *visit) poolPager(shown, total int) poolPager {
	offset, query := min(v.poolPage().Offset, total), v.r.URL.Query()
	at := func(offset int) string {
		query.Set("offset", strconv.Itoa(max(offset, 0)))
		return withQuery(v.r.URL.EscapedPath(), query)
	}
	pager := poolPager{First: offset + 1, Last: offset + shown, Total: total}
	if offset > 0 {
		pager.Previous = at(offset - pools.DefaultPageSize)
	}
	if pager.Last < total {
		pager.Next = at(pager.Last)
	}
	return pager
}

type poolMapView struct {
	poolFrame
	Map    client.PoolMap
	Filter client.MapFilter
	Pager  poolPager
}

func (c *console) showPoolMap(v *visit) error {
	frame, err := v.poolFrame("map")
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	filter := client.MapFilter{Query: query.Get("q"), State: client.NodeState(query.Get("state")), PoolPage: v.poolPage()}
	shown, err := c.Pools.Map(v.ctx, v.caller, frame.Pool.Name, filter)
	if err != nil {
		return err
	}
	return v.show("pool-map", poolMapView{frame, shown, filter, v.poolPager(len(shown.Nodes), shown.Total)})
}

// States count the nodes in each state, and lead to them.
func (m poolMapView) States() []link {
	to := func(name string, state client.NodeState, nodes int) link {
		return link{fmt.Sprint(name, " ", nodes), withQuery(m.Path, url.Values{"q": {m.Filter.Query}, "state": {string(state)}}), m.Filter.State == state}
	}
	links, all := []link{{}}, 0
	for _, state := range client.NodeStates {
		links, all = append(links, to(label(state), state, m.Map.Counts[state])), all+m.Map.Counts[state]
	}
	links[0] = to("All", "", all)
	return links
}

// Tone is the class that colours a job, the same on every node.
func (m poolMapView) Tone(job int) string {
	if m.Map.Jobs[job].Hidden {
		return "tone-other"
	}
	return fmt.Sprint("tone-", m.Map.Jobs[job].ID%tones)
}

// gpuCell draws one GPU, in thousandths of its width.
type gpuCell struct {
	Title   string
	Outside bool
	Parts   []gpuPart
}

type gpuPart struct {
	X, Width int64
	Tone     string
}

// Cells returns a node's GPUs.
func (m poolMapView) Cells(node client.MapNode) []gpuCell {
	cells := make([]gpuCell, len(node.Devices))
	for i, device := range node.Devices {
		var users []string
		var x int64
		for _, hold := range node.Holds {
			if !slices.Contains(hold.Devices, i) {
				continue
			}
			name := "a hidden job"
			if job := m.Map.Jobs[hold.Job]; !job.Hidden {
				name = fmt.Sprintf("%s #%d", job.Name, job.ID)
			}
			users = append(users, fmt.Sprintf("%s held by %s", hold.Share(), name))
			cells[i].Parts = append(cells[i].Parts, gpuPart{x, int64(hold.Share()), m.Tone(hold.Job)})
			x += int64(hold.Share())
		}
		if cells[i].Outside = device.Outside; device.Outside {
			users = append(users, "used by an outside process")
		} else if len(users) == 0 {
			users = []string{"free"}
		}
		cells[i].Title = fmt.Sprintf("GPU %d: %s", i, strings.Join(users, ", "))
	}
	return cells
}

type poolQueueView struct {
	poolFrame
	Queue client.PoolQueue
	Pager poolPager
}

func (c *console) showPoolQueue(v *visit) error {
	frame, err := v.poolFrame("queue")
	if err != nil {
		return err
	}
	queue, err := c.Pools.Queue(v.ctx, v.caller, frame.Pool.Name, v.poolPage())
	if err != nil {
		return err
	}
	return v.show("pool-queue", poolQueueView{frame, queue, v.poolPager(len(queue.Jobs), queue.Total)})
}
