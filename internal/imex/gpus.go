package imex

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rejoin/rejoin/api"
)

// mostGPUs bounds a reading, which travels in a workflow's history.
const mostGPUs = 16

// GPUs asks nvidia-smi, which the driver mounts into the daemon's container. It
// returns what it could read, and says what it could not.
func (exec Exec) GPUs(ctx context.Context) api.GPUs {
	var fabric, links []byte
	var fabricErr, linksErr error
	var both sync.WaitGroup
	both.Go(func() {
		fabric, fabricErr = exec.bounded(ctx, "nvidia-smi",
			"--query-gpu=uuid,driver_version,fabric.state,fabric.status,fabric.clusterUuid,fabric.cliqueId", "--format=csv,noheader")
	})
	both.Go(func() { links, linksErr = exec.bounded(ctx, "nvidia-smi", "nvlink", "-s") })
	both.Wait()

	var gpus []api.GPU
	if fabricErr == nil {
		gpus, fabricErr = parseFabric(fabric)
	}
	if fabricErr != nil {
		return api.GPUs{Unread: fabricErr.Error()}
	}
	if linksErr == nil {
		gpus, linksErr = withLinks(gpus, links)
	}
	if linksErr != nil {
		return api.GPUs{GPUs: gpus, Unread: linksErr.Error()}
	}
	return api.GPUs{GPUs: gpus}
}

const uuidField, wordsField = `(GPU-[-\w]{1,64})`, `([-\w /.\[\]]{1,64})`

var (
	fabricLine = regexp.MustCompile(`^` + uuidField + strings.Repeat(`, `+wordsField, 5) + `$`)
	gpuLine    = regexp.MustCompile(`^GPU \d+: .*\(UUID: ` + uuidField + `\)$`)
	linkLine   = regexp.MustCompile(`^Link (\d\d?): (?:(<inactive>|0(?:\.0+)? GB/s)|\d+(?:\.\d+)? GB/s)$`)
	noLinkLine = regexp.MustCompile(`(?i)^NVML: .* all links are inactive$`)
)

func lines(output []byte) (all []string) {
	for line := range strings.Lines(string(output)) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

func notUnderstood[Text string | []byte](output Text) error {
	return fmt.Errorf("nvidia-smi printed %s", quote(output))
}

func parseFabric(output []byte) (gpus []api.GPU, _ error) {
	for _, line := range lines(output) {
		fields := fabricLine.FindStringSubmatch(line)
		if fields == nil || len(gpus) == mostGPUs || indexOf(gpus, fields[1]) >= 0 {
			return nil, notUnderstood(line)
		}
		gpu := api.GPU{UUID: fields[1], FabricState: fields[3], FabricStatus: fields[4]}
		if clique := fields[5] + "." + fields[6]; !strings.Contains(clique, "N/A") {
			gpu.Clique = clique
		}
		gpus = append(gpus, gpu)
	}
	if len(gpus) == 0 {
		return nil, notUnderstood(output)
	}
	return gpus, nil
}

func indexOf(gpus []api.GPU, uuid string) int {
	return slices.IndexFunc(gpus, func(g api.GPU) bool { return g.UUID == uuid })
}

// withLinks counts each GPU's NVLinks. One line that it does not understand
// leaves them all uncounted, since a short count would read as a link down.
func withLinks(uncounted []api.GPU, output []byte) ([]api.GPU, error) {
	gpus := slices.Clone(uncounted)
	var gpu *api.GPU
	last := -1
	for _, line := range lines(output) {
		if heading := gpuLine.FindStringSubmatch(line); heading != nil && indexOf(gpus, heading[1]) >= 0 {
			gpu, last = &gpus[indexOf(gpus, heading[1])], -1
			gpu.LinksUp, gpu.LinksDown = nil, nil
			continue
		}
		number, up := linkOf(line)
		if gpu == nil || number <= last && !noLinkLine.MatchString(line) {
			return uncounted, notUnderstood(line)
		}
		gpu.LinksUp, last = cmp.Or(gpu.LinksUp, new(0)), max(last, number)
		if up {
			*gpu.LinksUp++
		} else if number >= 0 {
			gpu.LinksDown = append(gpu.LinksDown, number)
		}
	}
	if gpu == nil {
		return uncounted, notUnderstood(output)
	}
	return gpus, nil
}

// linkOf gives the number -1 to a line that is no link's.
func linkOf(line string) (number int, up bool) {
	link := linkLine.FindStringSubmatch(line)
	if link == nil {
		return -1, false
	}
	number, _ = strconv.Atoi(link[1]) // it is two digits
	return number, link[2] == ""
}
